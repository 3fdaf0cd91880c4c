"""Channels, readings, buckets and panels, and the smoothing between them."""
