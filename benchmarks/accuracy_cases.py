"""The benchmark's cases, and the scores of forecasts on them, for accuracy.py."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from papers_runs import Bench
from sklearn.metrics import average_precision_score

from dustcast_models.data.grid import DAY
from dustcast_models.data.panel import Origins, Panel
from dustcast_models.data.weather import NO_WEATHER, WEATHER_ROWS, WeatherForecasts
from dustcast_models.evaluation.backtest import fit_before
from dustcast_models.forecasters import create_forecaster
from dustcast_models.modelling.forecaster import FORECAST_FIELDS, Forecaster, Spec
from dustcast_models.modelling.geometry import Positions
from dustcast_models.modelling.neighbours import with_neighbours
from dustcast_models.serving.issuing import issue_forecasts

LEADS = (360, 600)
KEYS = ["site", "origin", "lead_minutes"]
HIGH_SHARE = 0.15


@dataclass(frozen=True)
class Place:
    """`cases` has a row for each site, origin and lead that is scored; `peers` has other forecasters' answers."""

    name: str
    panel: Panel
    test_from: float
    cases: pd.DataFrame
    positions: Positions
    peers: pd.DataFrame | None = None

    @classmethod
    def load(cls, data: Path, name: str) -> "Place":
        panel, test_from = Bench(data, data).load(name)
        peers = pd.read_parquet(data / name / "peers.parquet").astype({"site": str})
        peers["origin"] = peers.origin.dt.as_unit("s").astype("int64")
        positions = {}
        if (file := data / name / "sites.csv").exists():
            positions = {row.site: (row.latitude, row.longitude) for row in pd.read_csv(file).itertuples()}
        if (file := data / name / "weather.parquet").exists():
            rows = pa.concat_tables([WEATHER_ROWS.empty_table(), pq.read_table(file)], promote_options="permissive")
            panel = replace(panel, weather=WeatherForecasts.of(rows))
        cases = peers[KEYS].drop_duplicates(ignore_index=True)
        return cls(name, panel, test_from, cases, positions, peers).on(panel)

    def on(self, panel: Panel) -> "Place":
        """With another panel, whose sites are each other's only neighbours."""
        return replace(self, panel=with_neighbours([panel], self.positions, Spec().targets)[0])

    def fold(self, start: float, stop: float) -> "Place":
        """Shares of the time before the test period, as a place of its own with up to 3,000 origins."""
        earlier = self.panel.before(self.test_from)
        panel = earlier.between(0, int(stop * earlier.length))
        test_from = panel.ends[int(start * earlier.length)]
        return replace(self, panel=panel, test_from=test_from, cases=_drawn(panel, test_from, 3000), peers=None)

    def week(self, share: float, days: int) -> "Place":
        """A week that starts so far through the test period, with only `days` of history before it."""
        start = self.test_from + share * (self.panel.ends[-1] - self.test_from) // DAY * DAY
        first, stop = np.searchsorted(self.panel.ends, [start - days * DAY, start + 7 * DAY], side="right")
        panel = self.panel.between(first, stop)
        return replace(self.on(panel), test_from=start, cases=_drawn(panel, start, 1000), peers=None)

    def at(self, leads: Sequence[int]) -> "Place":
        """The same origins, at other leads."""
        return replace(self, cases=_at_leads(self.cases[KEYS[:2]].drop_duplicates(), leads))

    def lacking(self, *inputs: str) -> "Place":
        """Without `weather`, which is the forecast of it, or `neighbours`."""
        empty = {"weather": NO_WEATHER, "neighbours": None}
        return replace(self, panel=replace(self.panel, **{name: empty[name] for name in inputs}))

    def without(self, channels: Collection[str]) -> "Place":
        values = {name: held for name, held in self.panel.values.items() if name not in channels}
        return self.on(replace(self.panel, values=values))

    def only(self, sites: Sequence[str]) -> "Place":
        """The other sites remain their neighbours."""
        panel = self.panel.take([self.panel.sites.index(site) for site in sites])
        return replace(self, panel=panel, cases=self.cases[self.cases.site.isin(sites)].reset_index(drop=True))

    def fit(self, name: str = "e-tsmixer", **spec: object) -> Forecaster:
        model = create_forecaster(name, Spec(self.panel.grid.step_minutes, **spec))
        fit_before(model, [self.panel], self.test_from)
        return model

    def truth(self, target: str = "pm25") -> np.ndarray:
        rows, columns = self._origins()
        ahead = columns + self.cases.lead_minutes.to_numpy() // self.panel.grid.step_minutes
        found = self.panel.channel(target)[rows, np.minimum(ahead, self.panel.length - 1)]
        return np.where(ahead < self.panel.length, found, np.nan)

    def forecast(self, model: Forecaster, target: str = "pm25") -> pd.DataFrame:
        """The forecast fields and the truth of each case. `p_exceed` is for the level that marks a high outcome."""
        truth, spec = self.truth(target), model.spec
        thresholds = np.full((len(truth), len(spec.targets)), np.nanquantile(truth, 1 - HIGH_SHARE), dtype=np.float32)
        issued = issue_forecasts(model, spec, self.panel, self._origins(), thresholds)
        if issued.failures:
            raise SystemExit(f"{model.name} failed on {self.name}: {next(iter(issued.failures.values()))}")
        leads = self.cases.lead_minutes.to_numpy() // spec.step_minutes - 1
        fields = issued.forecast.stacked()[:, np.arange(len(truth)), spec.targets.index(target), leads]
        return pd.DataFrame(dict(zip(FORECAST_FIELDS, fields, strict=True))).assign(truth=truth).dropna()

    def peer(self, name: str) -> pd.DataFrame:
        return self.cases.merge(self.peers[self.peers.model == name], on=KEYS).assign(truth=self.truth())

    def _origins(self) -> Origins:
        rows = pd.Index(self.panel.sites).get_indexer(self.cases.site)
        return Origins(rows, np.searchsorted(self.panel.ends, self.cases.origin.to_numpy()))


def _drawn(panel: Panel, start: float, most: int) -> pd.DataFrame:
    rows, columns = np.nonzero(~np.isnan(panel.channel("pm25")) & (panel.ends >= start))
    origins = pd.DataFrame({"site": np.array(panel.sites)[rows], "origin": panel.ends[columns]})
    return _at_leads(origins.sample(min(len(origins), most), random_state=0), LEADS)


def _at_leads(origins: pd.DataFrame, leads: Sequence[int]) -> pd.DataFrame:
    return origins.merge(pd.DataFrame({"lead_minutes": leads}), how="cross")


def is_high(forecasts: pd.DataFrame) -> pd.Series:
    return forecasts.truth > forecasts.truth.quantile(1 - HIGH_SHARE)


def scores(forecasts: pd.DataFrame) -> pd.Series:
    """MAE is of the median and RMSE of the mean. The warning scores are of `cautious`."""
    truth, cautious, high = forecasts.truth, forecasts.cautious, is_high(forecasts)
    warned = cautious > truth.quantile(1 - HIGH_SHARE)
    return pd.Series(
        {
            "MAE": (forecasts.q50 - truth).abs().mean(),
            "RMSE": (forecasts.expected - truth).pow(2).mean() ** 0.5,
            "Missed at 15% false alarms %": 100 * (cautious[high] <= cautious[~high].quantile(0.85)).mean(),
            "Average precision": average_precision_score(high, cautious),
            "Band covers %": 100 * truth.between(forecasts.q10, forecasts.q90).mean()
            if forecasts.q10.notna().all()
            else np.nan,
            "Missed %": 100 * (~warned[high]).mean(),
            "False alarms %": 100 * warned[~high].mean(),
        }
    )


def relative(own: Sequence[pd.Series], reference: Sequence[pd.Series]) -> pd.Series:
    """Over places: the errors as geometric means of their ratios to the reference, and the rest as means."""
    table, errors = pd.DataFrame(own), ["MAE", "RMSE"]
    summary = table.mean()
    summary[errors] = np.exp(np.log(table[errors].to_numpy() / pd.DataFrame(reference)[errors].to_numpy()).mean(axis=0))
    return summary
