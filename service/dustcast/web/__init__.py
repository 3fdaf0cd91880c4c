"""The HTTP interfaces: the API, the console and the metrics."""
