"""Readings as buckets and panels: history, the windows of a cycle, and corrections."""
