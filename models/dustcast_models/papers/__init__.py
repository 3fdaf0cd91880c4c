"""Published forecasting systems and their baselines. `forecasters` lists them by name."""
