"""Issues and explains forecasts, on one path for the live service, backtests and replays."""
