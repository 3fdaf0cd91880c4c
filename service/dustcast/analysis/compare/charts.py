"""A comparison's charts for one target. Each has a bounded size, however long the test period."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from dustcast.analysis.compare.tables import lead_text
from dustcast.core.render.figures import ALARM, INK, MUTED, PALETTE, Figure
from dustcast.core.words import say, translatable
from dustcast.core.words.formats import number
from dustcast_models.data.channels import CHANNELS, FIELDS, WEATHER
from dustcast_models.data.panel import Panel
from dustcast_models.evaluation.comparison import BASELINE, Comparison, Entry, Standing
from dustcast_models.evaluation.correlation import lagged_correlation

_SERIES_POINTS, _SCATTER_POINTS, _MOST_MODELS = 3000, 1000, 6
_SEASONS = (translatable("Dec–Feb"), translatable("Mar–May"), translatable("Jun–Aug"), translatable("Sep–Nov"))
# A compass bearing has no linear correlation.
_DRIVERS = tuple(name for name in (*FIELDS["traffic"], *WEATHER) if name != "wind_direction")


@dataclass(frozen=True)
class Charts:
    comparison: Comparison
    target: str
    leads: Sequence[int]
    ranking: Sequence[Standing]

    def all(self, panels: Sequence[Panel]) -> list[Figure]:
        """`panels` are the cleaned history."""
        hourly = [self.by_hour()] if self.comparison.spec.step_minutes < 1440 else []
        return [self.series(), self.scatter(), self.by_lead(), *hourly, self.by_season(), *self.correlations(panels)]

    def series(self) -> Figure:
        comparison, lead = self.comparison, self._shown_lead
        truth = self._at(comparison.truth, lead)
        site = Counter(comparison.sites[~np.isnan(truth)]).most_common(1)[0][0]
        shown = np.flatnonzero(comparison.sites == site)[-_SERIES_POINTS:]
        times = comparison.clock[shown, comparison.spec.leads.index(lead)]
        # A point with no value after each outage keeps the lines from bridging it.
        steps = np.diff(times).astype(np.int64)
        gaps = np.flatnonzero(steps > 4 * np.median(steps) if len(steps) else steps) + 1
        x = np.datetime_as_string(np.insert(times, gaps, times[gaps]), unit="m")

        def line(name: str, values: np.ndarray, colour: str) -> dict[str, Any]:
            y = np.insert(values[shown], gaps, np.nan)
            return {"name": name, "x": x, "y": y, "mode": "lines", "line": {"color": colour, "width": 1.3}}

        traces = [line(say("measured"), truth, INK)]
        for entry, colour in self._coloured():
            folded = entry.name == BASELINE and len(comparison.entries) > 1
            trace = line(entry.name, self._at(entry.expected, lead), colour)
            traces.append(trace | {"visible": "legendonly" if folded else True})
        limit = comparison.thresholds[shown[0], comparison.spec.targets.index(self.target)]
        rule = {"type": "line", "xref": "paper", "x0": 0, "x1": 1, "y0": limit, "y1": limit}
        shapes = [rule | {"line": {"color": ALARM, "dash": "dot", "width": 1}}] if np.isfinite(limit) else []
        note = say("The site with the most cases, in its local time. Drag to zoom; click a name to show or hide it.")
        layout = {"shapes": shapes, "hovermode": "x unified", "yaxis": {"hoverformat": ".1f"}}
        title = say("{site}, forecast {lead} ahead", site=site, lead=lead_text(lead))
        return Figure(title, traces, "", self._unit, note, layout, wide=True)

    def scatter(self) -> Figure:
        lead = self._shown_lead
        truth = self._at(self.comparison.truth, lead)
        shown = np.random.default_rng(0).permutation(np.flatnonzero(~np.isnan(truth)))[:_SCATTER_POINTS]
        traces: list[dict[str, Any]] = [
            {"name": entry.name, "x": truth[shown], "y": self._at(entry.expected, lead)[shown], "mode": "markers"}
            | {"marker": {"color": colour, "size": 4, "opacity": 0.45}}
            for entry, colour in self._coloured()
        ]
        ends = [0, truth[shown].max()]
        traces.append({"x": ends, "y": ends, "mode": "lines", "line": {"color": INK, "width": 1}, "showlegend": False})
        title = say("Forecast against measured, {lead} ahead", lead=lead_text(lead))
        note = say("{cases} cases, drawn at random.", cases=number(len(shown), 0))
        x, y = say("measured, {unit}", unit=self._unit), say("forecast, {unit}", unit=self._unit)
        return Figure(title, traces, x, y, note)

    def by_lead(self) -> Figure:
        leads = self.comparison.spec.leads
        in_days = leads[-1] > 3 * 1440 or leads.step == 1440
        x, minutes = (say("days ahead"), 1440) if in_days else (say("hours ahead"), 60)
        traces = self._errors(leads, np.arange(len(leads)), [lead / minutes for lead in leads])
        return self._error_figure(say("Error by lead"), traces, x)

    def by_hour(self) -> Figure:
        hours = self._clock.astype("datetime64[h]").astype(np.int64) % 24
        return self._error_figure(
            say("Error by hour of day"), self._errors(self.leads, hours, range(24)), say("local hour")
        )

    def by_season(self) -> Figure:
        seasons = (self._clock.astype("datetime64[M]").astype(np.int64) + 1) % 12 // 3
        bars = [trace | {"type": "bar"} for trace in self._errors(self.leads, seasons, list(map(say, _SEASONS)))]
        return self._error_figure(say("Error by season"), bars, "")

    def correlations(self, panels: Sequence[Panel]) -> list[Figure]:
        step = self.comparison.spec.step_minutes
        lags = range(15) if step == 1440 else range(0, 1440 // step + 1, 60 // step)
        found = {say(CHANNELS[name].label): lagged_correlation(panels, self.target, name, lags) for name in _DRIVERS}
        rows = {label: values for label, values in found.items() if not np.isnan(values).all()}
        if not rows:
            return []
        heat = {"type": "heatmap", "y": list(rows), "z": np.array(list(rows.values())), "zmin": -1, "zmax": 1}
        heat |= {"colorscale": [[0, "#1864ab"], [0.5, "#f8f9fa"], [1, "#c2410c"]], "xgap": 1, "ygap": 1}
        heat |= {"colorbar": {"thickness": 10, "outlinewidth": 0}, "hovertemplate": "%{y}: %{z:.2f}<extra></extra>"}
        title = say("How {pollutant} follows traffic and weather", pollutant=CHANNELS[self.target].label)
        note = say("Pearson's r within sites, over the whole history. A shared daily rhythm is enough to cause one.")
        layout = {"height": 90 + 22 * len(rows), "yaxis": {"autorange": "reversed", "showgrid": False}}
        x = say("days earlier") if step == 1440 else say("hours earlier")
        return [Figure(title, [heat], x, "", note, layout | {"xaxis": {"showgrid": False, "zeroline": False}}, True)]

    def _errors(self, leads: Sequence[int], groups: np.ndarray, labels: Sequence[object]) -> list[dict[str, Any]]:
        """Each model's RMSE within groups, which broadcast to [origins, leads]."""
        truth = self.comparison.cases(self.comparison.truth, self.target, leads)
        known = ~np.isnan(truth)
        member = np.broadcast_to(groups, truth.shape)[known]
        counts = np.bincount(member, minlength=len(labels))
        traces = []
        for entry, colour in self._coloured():
            errors = (self.comparison.cases(entry.expected, self.target, leads) - truth)[known]
            rmse = np.sqrt(np.bincount(member, errors**2, len(labels)) / np.where(counts, counts, np.nan))
            style = {"mode": "lines+markers", "marker": {"color": colour, "size": 4}}
            traces.append({"name": entry.name, "x": labels, "y": rmse} | style)
        return traces

    def _error_figure(self, title: str, traces: list[dict[str, Any]], x: str) -> Figure:
        layout = {"yaxis": {"rangemode": "tozero", "hoverformat": ".2f"}, "hovermode": "x unified"}
        return Figure(title, traces, x, f"RMSE, {self._unit}", layout=layout)

    def _coloured(self) -> list[tuple[Entry, str]]:
        """Persistence and the best few of the others, since more lines could not be told apart."""
        baseline, *others = self.comparison.entries
        best = [standing.entry.name for standing in self.ranking if standing.entry is not baseline][:_MOST_MODELS]
        return [(baseline, MUTED), *zip((entry for entry in others if entry.name in best), PALETTE, strict=False)]

    def _at(self, values: np.ndarray, lead: int) -> np.ndarray:
        return self.comparison.cases(values, self.target, [lead])[:, 0]

    @property
    def _shown_lead(self) -> int:
        scored = [lead for lead in self.leads if not np.isnan(self._at(self.comparison.truth, lead)).all()]
        return min(scored, key=lambda lead: abs(lead - 360))

    @property
    def _clock(self) -> np.ndarray:
        return self.comparison.clock[:, [self.comparison.spec.leads.index(lead) for lead in self.leads]]

    @property
    def _unit(self) -> str:
        return CHANNELS[self.target].unit
