"""The ways in for weather forecasts: the API, files and providers."""
