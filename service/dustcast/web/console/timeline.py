"""A site's buckets along a chart's time axis, and the marks and small charts that go with any period."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import ArrayLike

from dustcast.core.render.figures import ALARM, INK, MUTED, PALETTE, Figure, local_times
from dustcast.core.words import say
from dustcast.planning.alert import Alert
from dustcast.settings.site import SiteSettings
from dustcast_models.data.arrays import Floats, Ints
from dustcast_models.data.channels import CHANNELS
from dustcast_models.data.panel import Panel
from dustcast_models.data.readings import seconds

Trace = dict[str, Any]
TEAL, ORANGE, VIOLET = PALETTE[:3]

_BLUE = "#1c7ed6"
# About one to a pixel of a wide chart.
_MOST_POINTS = 800
_POINT_MINUTES = (15, 60, 360, 1440, 7 * 1440)
_SECOND_AXIS = {"overlaying": "y", "side": "right", "showgrid": False, "tickmode": "auto", "hoverformat": ".0f"}


@dataclass(frozen=True)
class Timeline:
    """`shown` are bucket numbers of the site's panel, which is given as measured and as cleaned.

    A bucket is drawn at its end. When there are too many, each point stands for several, and is drawn where they begin.
    """

    panel: Panel
    cleaned: Panel
    shown: range

    @property
    def point_minutes(self) -> int:
        step = self.panel.grid.step_minutes
        return next(each for each in _POINT_MINUTES if each >= step and len(self.shown) * step <= _MOST_POINTS * each)

    @property
    def thinned(self) -> bool:
        return self.point_minutes > self.panel.grid.step_minutes

    @cached_property
    def times(self) -> Ints:
        grid, buckets = self.panel.grid, self.shown.start + self._firsts
        return grid.start(buckets) if self.thinned else grid.end(buckets)

    def values(self, name: str) -> Floats:
        return self.cleaned.channel(name)[0, self._columns]

    def mean(self, values: Floats) -> Floats:
        """A value for each point, from one for each bucket."""
        counts = np.add.reduceat(~np.isnan(values), self._firsts, dtype=np.float32)
        return np.asarray(np.add.reduceat(np.nan_to_num(values), self._firsts) / np.where(counts, counts, np.nan))

    def highest(self, values: Floats) -> Floats:
        return np.asarray(np.fmax.reduceat(values, self._firsts))

    def line(
        self, name: str, times: ArrayLike, values: ArrayLike, colour: str, width: float, dash: str = "solid"
    ) -> Trace:
        line = {"color": colour, "width": width, "dash": dash}
        return {"name": name, "x": self.local(times), "y": values, "mode": "lines", "line": line}

    def series(self, name: str, values: Floats, colour: str, width: float = 2) -> Trace:
        means = self.mean(values)
        # A value between two gaps has no line to show it.
        gaps = np.isnan(np.pad(means, 1, constant_values=np.nan))
        dots = {"mode": "lines+markers", "marker": {"size": np.where(gaps[:-2] & gaps[2:], 5, 0), "line": {"width": 0}}}
        return self.line(name, self.times, means, colour, width) | dots

    def threshold(self, settings: SiteSettings, pollutant: str, times: np.ndarray) -> list[Trace]:
        limit = next((limit for name, limit in settings.fixed_threshold.items() if name == pollutant), None)
        if limit is None or "fixed" not in settings.rules:
            return []
        return [self.line(say("Fixed threshold"), times, np.full(len(times), limit), ALARM, 1.4, "dot")]

    def events(self, pollutant: str, alerts: Sequence[Alert], passes: pa.Table, top: float) -> Iterator[Trace]:
        own = [
            each for each in alerts if each.kind == "exceedance" and not each.manual and pollutant in each.pollutants
        ]
        faulty = ~np.isnan(self.panel.channel(pollutant)[0, self._columns]) & np.isnan(self.values(pollutant))

        since = self.panel.grid.start(self.shown.start)

        def times_of(*states: str) -> Ints:
            return seconds(passes.filter(pc.field("state").isin(states))["time"])

        for label, times, height, symbol, colour in (
            (say("Alert"), [alert.starts_at.timestamp() for alert in own], 0.97, "triangle-down", ALARM),
            (say("Faulty value"), self.panel.ends[self._columns][faulty], 0.03, "x-thin-open", MUTED),
            (say("Pass made"), times_of("done"), 0.03, "diamond", _BLUE),
            (say("Pass unconfirmed"), times_of("unconfirmed"), 0.03, "diamond-open", MUTED),
            (say("Pass planned"), times_of("planned", "under_way"), 0.03, "diamond-open", _BLUE),
        ):
            if len(times := np.compress(np.greater_equal(times, since), times)):
                yield self._marks(label, times, height * top, symbol, colour)

    def traffic(self) -> Figure | None:
        volume = self._bars(say("Vehicles in {minutes} min", minutes=self.panel.grid.step_minutes), "volume", "#a5d3db")
        speed = self._on_the_right("speed", INK)
        return self._small(say("Traffic"), [volume, speed], ".0f", {"rangemode": "tozero"})

    def weather(self) -> Figure | None:
        rain = self._bars(say("Rain, mm/h"), "rainfall", "#74b4ee", scale=60)
        wind = self.series(_with_unit("wind_speed"), self.values("wind_speed"), TEAL, 1.5)
        right = self._on_the_right("temperature", ORANGE), self._on_the_right("humidity", "#a9b5be")
        return self._small(say("Weather"), [rain, wind, *right], ".1f", {})

    def axis(self, stop: int | None = None) -> dict[str, object]:
        """Up to the start of bucket `stop`, or else to just past the last one shown."""
        grid = self.panel.grid
        span = grid.start([self.shown.start, self.shown.stop + 1 if stop is None else stop])
        # Each form serves while ticks are up to so many milliseconds apart, so the labels follow a zoom.
        forms = (([None, 86_399_999], "%H:%M\n%m-%d"), ([86_400_000, None], "%m-%d\n%Y"))
        return {
            "type": "date",
            "range": self.local(span),
            "tickformatstops": [{"dtickrange": apart, "value": form} for apart, form in forms],
            "tickangle": 0,
            "ticklabelstandoff": 5,
            "hoverformat": "%Y-%m-%d" if self.point_minutes >= 1440 else "%Y-%m-%d %H:%M",
        }

    def local(self, times: ArrayLike) -> np.ndarray:
        return local_times(times, self.panel.grid.timezone)

    def _marks(self, name: str, times: np.ndarray, height: float, symbol: str, colour: str) -> Trace:
        if self.thinned:
            times = self.times[(np.searchsorted(self.times, times, side="right") - 1).clip(min=0)]
        times, counts = np.unique(times, return_counts=True)
        size = 10 if len(times) < 30 else 5
        marker = {"symbol": symbol, "color": colour, "size": size, "line": {"width": size / 7, "color": colour}}
        points = {"name": name, "x": self.local(times), "y": [height] * len(times), "customdata": counts}
        return points | {"mode": "markers", "marker": marker, "cliponaxis": False, "hovertemplate": "× %{customdata}"}

    def _on_the_right(self, name: str, colour: str) -> Trace:
        label = say("{series} (right)", series=_with_unit(name))
        return self.series(label, self.values(name), colour, 1.5) | {"yaxis": "y2"}

    def _bars(self, label: str, name: str, colour: str, scale: float = 1) -> Trace:
        means = scale * self.mean(self.values(name))
        return {"type": "bar", "name": label, "x": self.local(self.times), "y": means, "marker": {"color": colour}}

    def _small(self, title: str, traces: list[Trace], digits: str, second: dict[str, str]) -> Figure | None:
        known = [trace for trace in traces if not np.isnan(trace["y"]).all()]
        first = {"hoverformat": digits, "rangemode": "tozero", "visible": any("yaxis" not in each for each in known)}
        layout = {"height": 230, "hovermode": "x unified", "showlegend": True, "bargap": 0.1, "xaxis": self.axis()}
        return (
            Figure(title, known, layout=layout | {"yaxis": first, "yaxis2": _SECOND_AXIS | second}) if known else None
        )

    @property
    def _columns(self) -> slice:
        return slice(self.shown.start - self.panel.first, self.shown.stop - self.panel.first)

    @cached_property
    def _firsts(self) -> Ints:
        """The place among `shown` of each point's first bucket. Points follow the local clock."""
        grid, places = self.panel.grid, np.arange(len(self.shown))
        if not self.thinned:
            return places
        points = grid.wall_clock(grid.start(self.shown.start + places)) // (60 * self.point_minutes)
        return np.flatnonzero(np.diff(points, prepend=-1))


def top_of(traces: Sequence[Trace]) -> float:
    """Leaves room above the highest value for the marks of alerts."""
    return 1.15 * float(np.nanmax(np.concatenate([[1], *(trace["y"] for trace in traces)])))


def _with_unit(channel: str) -> str:
    return say("{label}, {unit}", label=say(CHANNELS[channel].label), unit=say(CHANNELS[channel].unit))
