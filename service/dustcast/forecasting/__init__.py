"""Serves, trains and scores the forecasting models."""
