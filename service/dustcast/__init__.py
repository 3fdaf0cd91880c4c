"""Forecasts road dust, and tells a city where and when to send its water trucks.

The names here take and give DataFrames: see docs/analysts/python.md. Each is imported when it is first used.
"""

from importlib import import_module

_HOMES = {
    "DustcastError": "dustcast_models.errors",
    "Forecaster": "dustcast.analysis.frames.forecaster",
    "backtest": "dustcast.analysis.frames.studies",
    "effect": "dustcast.analysis.frames.studies",
    "plot_forecast": "dustcast.analysis.frames.plot",
    "read": "dustcast.analysis.frames.inputs",
    "replay": "dustcast.analysis.frames.studies",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return __all__
