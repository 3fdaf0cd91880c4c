from dustcast.analysis.frames.forecaster import Forecaster
from dustcast.analysis.frames.inputs import read
from dustcast.analysis.frames.plot import plot_forecast
from dustcast.analysis.frames.studies import backtest, effect, replay
from dustcast_models.errors import DustcastError

__all__ = ["DustcastError", "Forecaster", "backtest", "effect", "plot_forecast", "read", "replay"]
