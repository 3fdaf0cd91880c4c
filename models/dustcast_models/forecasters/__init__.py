"""Forecasters by name. A forecaster's module, and with it torch, is imported only when it is asked for."""

from importlib import import_module

from dustcast_models.errors import DustcastError
from dustcast_models.modelling.forecaster import Forecaster, Spec

_PAPERS = {
    "e-tsmixer-paper": "mixer_study:ETSMixerPaper",
    "tsmixer-paper": "mixer_study:TSMixerPaper",
    "lstm-fc": "mixer_study:LstmFc",
    "transformer": "mixer_study:Transformer",
    "film": "mixer_study:FiLM",
    "lightts": "mixer_study:LightTS",
    "random-forest": "forest:RandomForest",
    "pso-transformer-lstm": "swarm_study:PsoTransformerLstm",
    "pso-lstm": "swarm_study:PsoLstm",
    "lstm": "swarm_study:Lstm",
    "arima-acnn-qpso-lstm-xgboost": "hybrid_study:ArimaAcnnQpsoLstmXGBoost",
    "arima-acnn-qpso-lstm": "hybrid_study:ArimaAcnnQpsoLstm",
    "arima-acnn-lstm": "hybrid_study:ArimaAcnnLstm",
    "acnn-lstm": "hybrid_study:AcnnLstm",
    "qpso-bilstm": "hybrid_study:QpsoBiLstm",
    "bilstm": "hybrid_study:BiLstm",
    "arima": "arima:Arima",
    "xgboost": "boosting:XGBoost",
    "fourier-lstm": "fourier_study:FourierLstm",
    "fourier-svr": "fourier_study:FourierSvr",
    "stacked-lstm": "fourier_study:StackedLstm",
    "svr": "fourier_study:Svr",
    "moving-average": "moving_average:MovingAverage",
}
PAPER_FORECASTERS = {name: f"dustcast_models.papers.{place}" for name, place in _PAPERS.items()}
FORECASTERS: dict[str, str] = {
    "e-tsmixer": "dustcast_models.forecasters.etsmixer.forecaster:ETSMixer",
    "persistence": "dustcast_models.forecasters.simple:Persistence",
    "recent-pattern": "dustcast_models.forecasters.simple:RecentPattern",
    "chronos-2": "dustcast_models.forecasters.chronos:Chronos2",
    **PAPER_FORECASTERS,
}
_EXTRA_OF_PACKAGE = {
    "chronos": "chronos",
    "scipy": "papers",
    "sklearn": "papers",
    "statsmodels": "papers",
    "xgboost": "papers",
}


def forecaster_class(name: str) -> type[Forecaster]:
    if name not in FORECASTERS:
        raise DustcastError(f"There is no model named {name!r}. The models are: {', '.join(FORECASTERS)}.")
    module, _, attribute = FORECASTERS[name].partition(":")
    try:
        found: type[Forecaster] = getattr(import_module(module), attribute)
    except ModuleNotFoundError as error:
        extra = _EXTRA_OF_PACKAGE.get((error.name or "").partition(".")[0])
        if extra is None:
            raise
        raise DustcastError(f"The model {name} needs the {extra} extra: pip install 'dustcast[{extra}]'") from error
    return found


def create_forecaster(name: str, spec: Spec, device: str = "cpu") -> Forecaster:
    """An untrained forecaster. `device` is what `resolve_device` returned."""
    return forecaster_class(name)(spec, device)
