"""The rules that turn measurements and forecasts into alerts, passes and routes, with no I/O."""
