"""The charts of a site's page. Each value is drawn at the end of its bucket, in the site's time."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from dustcast.core.render.figures import ALARM, INK, MUTED, PALETTE, Figure, local_times
from dustcast.planning.alert import Alert
from dustcast.planning.thresholds import DYNAMIC_POLLUTANT, dynamic_threshold, growth
from dustcast.settings.site import SiteSettings
from dustcast.store.forecasts import StoredForecast
from dustcast_models.data.arrays import Floats
from dustcast_models.data.channels import CHANNELS
from dustcast_models.data.panel import Panel
from dustcast_models.health.past import shifted
from dustcast_models.modelling.forecaster import FORECAST_FIELDS

SHOWN_STEPS = {15: 96, 60: 48, 1440: 28}

_TEAL, _ORANGE, _VIOLET = PALETTE[:3]
_LEGEND = {
    name: rank for rank, name in enumerate(("Measured", "Forecast", "10–90% band", "Cautious", "Day before"), start=1)
}
Trace = dict[str, Any]


def _level_at(rate: Floats, base: Floats) -> Floats:
    """The inverse of `growth`, which is linear in the level."""
    return base + rate / growth(base + 1, base)


@dataclass(frozen=True)
class SiteCharts:
    """`panel` is the site's alone, as measured, and reaches two days further back than is shown."""

    panel: Panel
    cleaned: Panel
    settings: SiteSettings
    now: float

    def pollutant(self, name: str, forecast: StoredForecast | None, alerts: Sequence[Alert]) -> Figure:
        """The E-TSMixer paper's Fig. 9. `forecast` is None unless it is fresh."""
        grid, values = self.panel.grid, self.cleaned.channel(name)
        forecast = forecast if forecast and name in forecast.targets else None
        ahead = np.arange(1, len(forecast.leads) + 1) + grid.index(forecast.origin - 1) if forecast else np.arange(0)
        buckets = np.arange(self.panel.span.stop - self._steps, max(self.panel.span.stop, ahead.max(initial=0) + 1))
        day_before = self._at(values[0], buckets - grid.steps_per_day)
        traces = [self._line("Day before", grid.end(buckets), day_before, "#a9b5be", 1.5)]
        if forecast:
            traces += self._forecast(forecast.values[forecast.targets.index(name)], grid.end(ahead))
        limits = {str(key): limit for key, limit in self.settings.fixed_threshold.items()}
        if name in limits and "fixed" in self.settings.rules:
            level = np.full(len(buckets), limits[name])
            traces.append(self._line("Fixed threshold", grid.end(buckets), level, ALARM, 1.4, "dot"))
        traces.append(self._measured("Measured", name, INK))
        top = 1.15 * np.nanmax(np.concatenate([[1], *(trace["y"] for trace in traces)]))
        if name == DYNAMIC_POLLUTANT and "dynamic" in self.settings.rules:
            traces.insert(0, self._dynamic(values, ahead))
        traces += self._events(name, alerts, top)
        now = self._times([self.now])[0]
        span = self._times(grid.end([buckets[0], buckets[-1] + 1]))
        layout = {
            "height": 380,
            "hovermode": "x unified",
            "xaxis": {"range": span, **self._time_axis},
            "yaxis": {"range": [0, top], "hoverformat": ".1f"},
            "shapes": [
                {"type": "rect", "x0": now, "x1": span[1], "yref": "paper", "y0": 0, "y1": 1, "layer": "below"}
                | {"fillcolor": "rgba(22,35,46,.035)", "line": {"width": 0}}
            ],
            "annotations": [
                {"x": now, "y": 1, "yref": "paper", "text": "now", "showarrow": False, "xanchor": "left"},
            ],
        }
        traces = [trace | {"legendrank": _LEGEND.get(trace["name"])} for trace in traces]
        return Figure(CHANNELS[name].label, traces, y=CHANNELS[name].unit, layout=layout)

    def traffic(self) -> Figure | None:
        known = {name for name in ("volume", "speed") if not np.isnan(self.panel.recent(name, self._steps)).all()}
        if not known:
            return None
        volume = self._measured("Vehicles a bucket", "volume", "") | {"type": "bar", "marker": {"color": "#a5d3db"}}
        traces = {"volume": volume, "speed": self._measured("Speed, km/h", "speed", INK) | {"yaxis": "y2"}}
        second = {"overlaying": "y", "side": "right", "rangemode": "tozero", "showgrid": False, "tickmode": "auto"}
        layout = {"height": 230, "hovermode": "x unified", "showlegend": True, "xaxis": self._time_axis}
        layout |= {"yaxis": {"hoverformat": ".0f", "visible": "volume" in known}}
        layout |= {"yaxis2": second | {"hoverformat": ".0f"}}
        return Figure("Traffic", [trace for name, trace in traces.items() if name in known], layout=layout)

    def _forecast(self, values: Floats, times: np.ndarray) -> list[Trace]:
        field = dict(zip(FORECAST_FIELDS, values, strict=True))
        band = {"legendgroup": "band", "hoverinfo": "skip"}
        marked = {"mode": "markers"} if len(times) == 1 else {}
        return [
            self._line("10%", times, field["q10"], _TEAL, 0) | band | {"showlegend": False} | marked,
            self._line("10–90% band", times, field["q90"], _TEAL, 0)
            | band
            | (marked or {"fill": "tonexty", "fillcolor": "rgba(11,114,133,.15)"}),
            self._line("Cautious", times, field["cautious"], _ORANGE, 1.8) | marked,
            self._line("Forecast", times, field["expected"], _TEAL, 2.4) | marked,
        ]

    def _dynamic(self, values: Floats, ahead: np.ndarray) -> Trace:
        """As a level: a measured bucket is set against the one before it, and a forecast against the day before."""
        rules, grid = self.settings, self.panel.grid
        theta = dynamic_threshold(values, rules.dynamic_n, rules.dynamic_k, rules.dynamic_min)
        past = np.arange(self.panel.span.stop - self._steps, ahead[0] if len(ahead) else self.panel.span.stop)
        behind = self._at(_level_at(theta, shifted(values))[0], past)
        before = _level_at(self._at(theta[0], past[-1:]), self._at(values[0], ahead - grid.steps_per_day))
        level = np.maximum(np.concatenate([behind, [np.nan], before]), rules.dynamic_level)
        times = grid.end(np.concatenate([past, past[-1:], ahead]))
        return self._line("Dynamic threshold", times, level, _VIOLET, 1.2, "2px,3px")

    def _events(self, name: str, alerts: Sequence[Alert], top: float) -> Iterator[Trace]:
        own = [alert for alert in alerts if alert.kind == "exceedance" and (alert.manual or name in alert.pollutants)]
        if starts := [alert.starts_at.timestamp() for alert in own if not alert.manual]:
            rules = self._line("Alert", np.repeat(starts, 3), np.tile([0, top, np.nan], len(starts)), ALARM, 1, "dash")
            yield rules | {"hoverinfo": "skip", "showlegend": False, "legendgroup": "alert"}
            yield self._marks("Alert", starts, 0.97 * top, "triangle-down", ALARM) | {"legendgroup": "alert"}
        faulty = ~np.isnan(self.panel.channel(name)[0]) & np.isnan(self.cleaned.channel(name)[0])
        made = [trip.at.timestamp() for alert in alerts for trip in alert.trips if trip.confirmed]
        planned = [time.timestamp() for alert in alerts if alert.plan for time in alert.plan.passes]
        for label, times, symbol, colour in (
            ("Faulty value", self.panel.ends[faulty].tolist(), "x-thin-open", MUTED),
            ("Pass made", made, "diamond", "#1c7ed6"),
            ("Pass planned", planned, "diamond-open", "#1c7ed6"),
        ):
            if times:
                yield self._marks(label, times, 0.03 * top, symbol, colour)

    def _marks(self, name: str, times: Sequence[float], height: float, symbol: str, colour: str) -> Trace:
        marker = {"symbol": symbol, "color": colour, "size": 10, "line": {"width": 1.5, "color": colour}}
        points = {"name": name, "x": self._times(times), "y": [height] * len(times), "hoverinfo": "name"}
        return points | {"mode": "markers", "marker": marker}

    def _measured(self, label: str, name: str, colour: str) -> Trace:
        values = self.cleaned.recent(name, self._steps)[0]
        # A value between two gaps has no line to show it.
        gaps = np.isnan(np.pad(values, 1, constant_values=np.nan))
        dots = {"mode": "lines+markers", "marker": {"size": np.where(gaps[:-2] & gaps[2:], 5, 0), "line": {"width": 0}}}
        return self._line(label, self.panel.ends[-self._steps :], values, colour, 2) | dots

    def _line(
        self, name: str, times: np.ndarray, values: np.ndarray, colour: str, width: float, dash: str = "solid"
    ) -> Trace:
        line = {"color": colour, "width": width, "dash": dash}
        return {"name": name, "x": self._times(times), "y": values, "mode": "lines", "line": line}

    def _at(self, values: np.ndarray, buckets: np.ndarray) -> Floats:
        columns = buckets - self.panel.first
        inside = (columns >= 0) & (columns < len(values))
        return np.where(inside, values[columns * inside], np.nan).astype(np.float32)

    def _times(self, times: Sequence[float] | np.ndarray) -> np.ndarray:
        return local_times(times, self.panel.grid.timezone)

    @property
    def _steps(self) -> int:
        return SHOWN_STEPS[self.panel.grid.step_minutes]

    @property
    def _time_axis(self) -> dict[str, object]:
        daily = self.panel.grid.step_minutes == 1440
        return {"type": "date", "tickformat": "%-d %b" if daily else "%H:%M\n%a", "hoverformat": "%a %-d %b, %H:%M"}
