"""Weather forecasts as they were issued, read as of a time, so that nothing is known before it was."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dustcast_models.data.arrays import Floats, Ints
from dustcast_models.data.readings import TIME, floats, seconds

WEATHER_FIELDS = (
    "temperature",
    "humidity",
    "pressure",
    "wind_speed",
    "wind_direction",
    "rainfall",
    "cloud_cover",
    "boundary_layer_height",
)
WEATHER_ROWS = pa.schema(
    [("site", pa.string()), ("issued_at", TIME), ("time", TIME), ("period_minutes", pa.int32())]
    + [(name, pa.float32()) for name in WEATHER_FIELDS]
)
# A forecaster reads rows that describe the time from so long before its origin to so long after its horizon.
HOURS_BEHIND, HOURS_BEYOND = 24, 6

_EVERY_SITE = ""
_QUARTER = 900


@dataclass(frozen=True, eq=False)
class WeatherForecasts:
    """Each row is entered under every slot of time that it covers, so a look-up is one binary search.

    `keys` rise, and each combines a source, a slot and the rank of an issue time among `issues`. `rows` gives each
    key's column of `values`, which is [WEATHER_FIELDS, rows] with a last column of NaN.
    """

    sources: Mapping[str, int]
    feeds: Mapping[str, Sequence[str]]
    slot_seconds: int
    slots: range
    issues: Ints
    keys: Ints
    rows: Ints
    values: Floats

    @classmethod
    def of(cls, table: pa.Table, feeds: Mapping[str, Sequence[str]] | None = None) -> Self:
        """`table` has the columns of WEATHER_ROWS. `feeds` names, best first, the others whose rows serve a site.

        Periods are rounded to quarter-hours. Of rows issued together the shortest counts, and then the last given.
        """
        names = pc.fill_null(table["site"], _EVERY_SITE).combine_chunks().dictionary_encode()
        starts = (seconds(table["time"]) + _QUARTER // 2) // _QUARTER
        lengths = np.maximum((pc.fill_null(table["period_minutes"], 60).to_numpy().astype(np.int64) + 7) // 15, 1)
        quarters = int(np.gcd.reduce(np.concatenate([starts, lengths, [4]])))
        starts, lengths = starts // quarters, lengths // quarters
        slots = range(starts.min(), (starts + lengths).max()) if len(table) else range(0)
        # Rounded up, so that a row issued within a second after an origin is still later than it.
        issues, ranks = np.unique(-(-table["issued_at"].cast(pa.int64()).to_numpy() // 1_000_000), return_inverse=True)
        firsts = (names.indices.to_numpy().astype(np.int64) * len(slots) + starts - slots.start) * len(issues) + ranks
        longest_first = np.argsort(-lengths, kind="stable")
        counts = lengths[longest_first]
        rows = np.repeat(longest_first, counts)
        keys = firsts[rows] + (np.arange(len(rows)) - np.repeat(counts.cumsum() - counts, counts)) * len(issues)
        order = np.argsort(keys, kind="stable")
        values = np.stack([np.append(floats(table[name]), np.float32(np.nan)) for name in WEATHER_FIELDS])
        sources = {name: number for number, name in enumerate(names.dictionary.to_pylist())}
        return cls(sources, feeds or {}, quarters * _QUARTER, slots, issues, keys[order], rows[order], values)

    def at(self, sites: Sequence[str], rows: Ints, issued_by: Ints, times: Ints) -> dict[str, Floats]:
        """Each field at `times`, which is [n, k], for `sites[rows]` by the newest row issued by then; NaN if none is.

        A site's own rows come first, then those of its feeds, and then those for every site.
        """
        found = np.full(times.shape, -1)
        slots = times // self.slot_seconds - self.slots.start
        ranks = np.searchsorted(self.issues, issued_by, side="right") - 1
        wanted = (slots >= 0) & (slots < len(self.slots)) & (ranks >= 0)[:, None]
        choices, served_by = self._choices(sites, rows)
        for sources in choices[served_by].T:
            cases, places = np.nonzero(wanted & (found < 0) & (sources >= 0)[:, None])
            cells = sources[cases] * len(self.slots) + slots[cases, places]
            newest = np.searchsorted(self.keys, cells * len(self.issues) + ranks[cases], side="right") - 1
            covered = (newest >= 0) & (self.keys[newest] // len(self.issues) == cells)
            found[cases, places] = np.where(covered, self.rows[newest], -1)
        return dict(zip(WEATHER_FIELDS, self.values.take(found, axis=1), strict=True))

    def alike(self, sites: Sequence[str], rows: Ints, issued_by: Ints) -> tuple[Ints, Ints]:
        """One look-up from each group that must find the same, as sites that share a feed do; and each one's group."""
        choices, served_by = self._choices(sites, rows)
        _, firsts, groups = np.unique(issued_by * len(choices) + served_by, return_index=True, return_inverse=True)
        return firsts, groups

    def only(self, fields: Collection[str]) -> Self:
        """As if no row had given the other fields."""
        kept = np.array([name in fields for name in WEATHER_FIELDS])
        return replace(self, values=np.where(kept[:, None], self.values, np.float32(np.nan)))

    def _choices(self, sites: Sequence[str], rows: Ints) -> tuple[Ints, Ints]:
        """The distinct lists of sources that serve the sites, best first and padded with -1; and each row's list."""
        distinct, places = np.unique(rows, return_inverse=True)
        lists: dict[tuple[int, ...], int] = {}
        named = (self._served.get(sites[row]) for row in distinct.tolist())
        numbers = [lists.setdefault(own or self._for_every_site, len(lists)) for own in named]
        most = max(map(len, lists), default=0)
        padded = np.array([(*own, *[-1] * (most - len(own))) for own in lists], dtype=np.int64)
        return padded.reshape(len(lists), most), np.array(numbers, dtype=np.int64)[places]

    @cached_property
    def _served(self) -> dict[str, tuple[int, ...]]:
        names = {site: (site, *self.feeds.get(site, ()), _EVERY_SITE) for site in (*self.sources, *self.feeds)}
        return {site: tuple(self.sources[name] for name in own if name in self.sources) for site, own in names.items()}

    @cached_property
    def _for_every_site(self) -> tuple[int, ...]:
        return (self.sources[_EVERY_SITE],) if _EVERY_SITE in self.sources else ()


NO_WEATHER = WeatherForecasts.of(WEATHER_ROWS.empty_table())


def wind_vector(speed: Floats, direction: Floats) -> tuple[Floats, Floats]:
    """The east and north parts of where the wind comes from. Its length is the root of the speed, or 1 with none."""
    strength, angle = np.sqrt(np.where(np.isnan(speed), np.float32(1), speed)), direction * np.float32(np.pi / 180)
    return strength * np.sin(angle), strength * np.cos(angle)
