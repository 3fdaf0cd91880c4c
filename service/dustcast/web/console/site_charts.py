"""A pollutant's chart on a site's page: as it stands, or over some past days."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from dustcast.core.render.figures import INK, Figure
from dustcast.core.words import say
from dustcast.planning.alert import Alert
from dustcast.planning.thresholds import DYNAMIC_POLLUTANT, dynamic_threshold, growth
from dustcast.settings.site import SiteSettings
from dustcast.store.forecasts import StoredForecast
from dustcast.web.console.timeline import ORANGE, TEAL, VIOLET, Timeline, Trace, top_of
from dustcast_models.data.arrays import Floats
from dustcast_models.data.channels import CHANNELS
from dustcast_models.health.past import shifted
from dustcast_models.modelling.forecaster import FORECAST_FIELDS

_GREY = "#a9b5be"


def _level_at(rate: Floats, base: Floats) -> Floats:
    """The inverse of `growth`, which is linear in the level."""
    return base + rate / growth(base + 1, base)


@dataclass(frozen=True)
class PollutantChart:
    """The timeline's panels reach two days further back than is shown."""

    name: str
    timeline: Timeline
    settings: SiteSettings
    alerts: Sequence[Alert]
    passes: pa.Table

    def live(self, forecast: StoredForecast | None, now: float) -> Figure:
        """The E-TSMixer paper's Fig. 9. `forecast` is None unless it is fresh."""
        timeline, name = self.timeline, self.name
        grid, values = timeline.panel.grid, timeline.cleaned.channel(name)
        forecast = forecast if forecast and name in forecast.targets else None
        ahead = np.arange(1, len(forecast.leads) + 1) + grid.index(forecast.origin - 1) if forecast else np.arange(0)
        buckets = np.arange(timeline.shown.start, max(timeline.shown.stop, ahead.max(initial=0) + 1))
        day_before = self._at(values[0], buckets - grid.steps_per_day)
        traces = [timeline.line(say("Day before"), grid.end(buckets), day_before, _GREY, 1.5) | {"legendrank": 5}]
        if forecast:
            fields = dict(zip(FORECAST_FIELDS, forecast.values[forecast.targets.index(name)], strict=True))
            traces += self._forecast(fields, grid.end(ahead), 2.4)
        traces += timeline.threshold(self.settings, name, grid.end(buckets))
        traces.append(timeline.series(say("Measured"), timeline.values(name), INK) | {"legendrank": 1})
        top = top_of(traces)
        if name == DYNAMIC_POLLUTANT and "dynamic" in self.settings.rules:
            traces.insert(0, self._dynamic(values, ahead))
        present, end = timeline.local([now, float(grid.end(buckets[-1] + 1))])
        shade = {"type": "rect", "x0": present, "x1": end, "yref": "paper", "y0": 0, "y1": 1, "layer": "below"}
        label = {"x": present, "y": 1, "yref": "paper", "text": say("now"), "showarrow": False}
        label["xanchor"] = "left" if len(ahead) > 1 else "right"
        return self._figure(
            traces,
            top,
            xaxis=timeline.axis(int(buckets[-1]) + 2),
            shapes=[shade | {"fillcolor": "rgba(22,35,46,.035)", "line": {"width": 0}}],
            annotations=[label],
        )

    def past(self, forecast: np.ndarray) -> Figure:
        """`forecast` has the fields that were issued for each bucket."""
        timeline, measured = self.timeline, self.timeline.values(self.name)
        traces = []
        if timeline.thinned:
            traces.append(
                timeline.line(say("Highest measured"), timeline.times, timeline.highest(measured), _GREY, 1)
                | {"legendrank": 5}
            )
        if not np.isnan(forecast["expected"]).all():
            fields = {name: timeline.mean(forecast[name]) for name in ("expected", "cautious", "q10", "q90")}
            traces += self._forecast(fields, timeline.times, 1.6)
        traces += timeline.threshold(self.settings, self.name, timeline.times)
        traces.append(timeline.series(say("Measured"), measured, INK, 1.6) | {"legendrank": 1})
        return self._figure(traces, top_of(traces), xaxis=timeline.axis())

    def _figure(self, traces: list[Trace], top: float, **layout: object) -> Figure:
        channel = CHANNELS[self.name]
        marks = self.timeline.events(self.name, self.alerts, self.passes, top)
        layout |= {"height": 380, "hovermode": "x unified", "showlegend": True}
        layout |= {"yaxis": {"range": [0, top], "hoverformat": ".1f"}}
        return Figure(say(channel.label), [*traces, *marks], y=say(channel.unit), layout=layout)

    def _forecast(self, fields: dict[str, Floats], times: np.ndarray, width: float) -> list[Trace]:
        line, known = self.timeline.line, ~np.isnan(fields["expected"])
        # Each unbroken stretch of the band is one outline, since a fill between two lines would bridge the gaps.
        runs = np.split(np.arange(len(times)), np.flatnonzero(np.diff(known)) + 1)
        edges = [(run, run[::-1]) for run in runs if known[run[0]]]
        x = np.concatenate([times[:0], *(times[[*out, *back, out[0]]] for out, back in edges)])
        y = np.concatenate([[], *([*fields["q90"][out], *fields["q10"][back], np.nan] for out, back in edges)])
        filled = {"fill": "toself", "fillcolor": "rgba(11,114,133,.15)", "hoverinfo": "skip", "legendrank": 4}
        alone = np.zeros(len(times))
        alone[[out[0] for out, _ in edges if len(out) == 1]] = 6
        dots = {"mode": "lines+markers", "marker": {"size": alone, "line": {"width": 0}}}
        return [
            line(say("10–90% band"), x, y, "rgba(11,114,133,.15)", 6 if len(times) == 1 else 0) | filled,
            line(say("Cautious forecast"), times, fields["cautious"], ORANGE, 0.75 * width) | dots | {"legendrank": 3},
            line(say("Expected forecast"), times, fields["expected"], TEAL, width) | dots | {"legendrank": 2},
        ]

    def _dynamic(self, values: Floats, ahead: np.ndarray) -> Trace:
        """As a level: a measured bucket is set against the one before it, and a forecast against the day before."""
        rules, grid, shown = self.settings, self.timeline.panel.grid, self.timeline.shown
        theta = dynamic_threshold(values, rules.dynamic_n, rules.dynamic_k, rules.dynamic_min)
        past = np.arange(shown.start, ahead[0] if len(ahead) else shown.stop)
        behind = self._at(_level_at(theta, shifted(values))[0], past)
        before = _level_at(self._at(theta[0], past[-1:]), self._at(values[0], ahead - grid.steps_per_day))
        level = np.maximum(np.concatenate([behind, [np.nan], before]), rules.dynamic_level)
        times = grid.end(np.concatenate([past, past[-1:], ahead]))
        return self.timeline.line(say("Dynamic threshold"), times, level, VIOLET, 1.2, "2px,3px")

    def _at(self, values: np.ndarray, buckets: np.ndarray) -> Floats:
        columns = buckets - self.timeline.panel.first
        inside = (columns >= 0) & (columns < len(values))
        return np.where(inside, values[columns * inside], np.nan).astype(np.float32)
