"""A model that is fitted and used on DataFrames."""

import json
from pathlib import Path
from typing import Self, Unpack

import pandas as pd
import pyarrow as pa

from dustcast.analysis.backtest import new_forecaster, thresholds_of
from dustcast.analysis.frames.inputs import Beside, Data, File, load_panels, settings_from
from dustcast.buckets.history_panels import on_grid
from dustcast.forecasting.surroundings import positions_of
from dustcast.readings.files.site_table import SiteTable
from dustcast_models import health
from dustcast_models.errors import DustcastError
from dustcast_models.evaluation.backtest import FORECASTS, forecast_latest
from dustcast_models.forecasters import forecaster_class
from dustcast_models.forecasters.storage import MANIFEST, load_forecaster, save_forecaster
from dustcast_models.modelling import forecaster as library
from dustcast_models.modelling.accelerator import resolve_device
from dustcast_models.modelling.geometry import Positions

_PLACES = "places.json"


class Forecaster:
    """One model for all sites. By default it is the configured kind, and its step follows the readings.

    It remembers its time zone, and the positions of the sites that it was fitted on.
    """

    def __init__(
        self,
        model: str | None = None,
        step_minutes: int | None = None,
        timezone: str | None = None,
        *,
        seed: int = 0,
        config: File | None = None,
    ) -> None:
        self._settings = settings_from(config, step_minutes, timezone).with_model(model)
        self.model, self._seed = self._settings.model.name, seed
        forecaster_class(self.model)
        self._fitted: library.Forecaster | None = None
        self._positions: Positions = {}

    def __repr__(self) -> str:
        state = f"step_minutes={self._fitted.spec.step_minutes}" if self._fitted else "not fitted"
        return f"<Forecaster {self.model}, {state}>"

    def fit(self, air: Data, **beside: Unpack[Beside]) -> Self:
        """Learns from all of the readings, and forgets any earlier fit."""
        settings, panels = load_panels(self._settings, air, beside)
        fitted = new_forecaster(settings, panels, seed=self._seed)
        fitted.fit([health.clean(panel) for panel in panels])
        self._fitted, self._positions = fitted, positions_of(settings, settings.sites)
        return self

    def predict(self, air: Data, **beside: Unpack[Beside]) -> pd.DataFrame:
        """From each site's latest bucket, a row for every target and lead, in the columns of `backtest`.

        The `model` column names the simple forecaster where a site has too little history for this one.
        """
        fitted = self._require_fit()
        places = {site: {"latitude": north, "longitude": east} for site, (north, east) in self._positions.items()}
        settings = on_grid(SiteTable(places, []).over(self._settings), fitted.spec.step_minutes, None)
        settings, panels = load_panels(settings, air, beside)
        tables = [block.table() for block in forecast_latest(fitted, panels, thresholds_of(settings))]
        if not tables:
            raise DustcastError(f"the readings have no {' or '.join(fitted.spec.targets)} to forecast from")
        frame: pd.DataFrame = pa.concat_tables([FORECASTS.empty_table(), *tables]).to_pandas()
        return frame

    def save(self, folder: File) -> None:
        """The folder is new, empty or an earlier save. Nothing in it is pickled."""
        fitted, folder = self._require_fit(), Path(folder)
        try:
            if folder.exists() and any(folder.iterdir()) and not (folder / MANIFEST).exists():
                raise DustcastError(f"{folder} holds other files; save the model in a folder of its own")
            folder.mkdir(parents=True, exist_ok=True)
            places = {"timezone": self._settings.defaults.timezone, "positions": self._positions}
            (folder / _PLACES).write_text(json.dumps(places), encoding="utf-8")
            save_forecaster(fitted, folder)
        except OSError as error:
            raise DustcastError(f"cannot save the model in {folder}: {error.strerror}") from None

    @classmethod
    def load(cls, folder: File, *, config: File | None = None) -> Self:
        """Reads what `save` wrote."""
        folder = Path(folder)
        try:
            places = json.loads((folder / _PLACES).read_bytes())
            timezone, positions = places["timezone"], places["positions"]
        except (OSError, ValueError, LookupError, TypeError):
            raise DustcastError(f"{folder} holds no saved Forecaster, or a damaged one") from None
        fitted = load_forecaster(folder, resolve_device(settings_from(config).device))
        loaded = cls(fitted.name, fitted.spec.step_minutes, timezone, seed=fitted.spec.seed, config=config)
        loaded._fitted, loaded._positions = fitted, positions
        return loaded

    def _require_fit(self) -> library.Forecaster:
        if self._fitted is None:
            raise DustcastError("this Forecaster has not been fitted; call fit, or use Forecaster.load")
        return self._fitted
