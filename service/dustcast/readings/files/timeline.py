"""Turns a table's dates and clock times into instants: day order, period-ending stamps, zones and clock changes."""

import re
from collections.abc import Iterator, Mapping
from datetime import datetime, timedelta
from functools import cached_property
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd

from dustcast.core.times import EARLIEST, MAX_AHEAD_SECONDS
from dustcast.readings.files.identities import Identities
from dustcast.readings.files.options import ReadOptions
from dustcast.readings.files.report import TableReport
from dustcast.readings.files.rows import Rows
from dustcast.readings.files.sheet import Chunk, Coded, distinct
from dustcast.readings.files.time_cells import TimeColumns
from dustcast.readings.files.time_text import DAY, HOUR, MINUTE, ORDERS, SECOND, Parts
from dustcast.readings.files.vocabulary import PERIOD_ENDING, PERIOD_STARTING, ZONE_HOURS
from dustcast.readings.files.zones import zone_name
from dustcast.settings.load import Settings
from dustcast_models.data.arrays import Bools, Doubles
from dustcast_models.errors import DustcastError

_ORDER_NAMES = {"dmy": "day first", "mdy": "month first", "ymd": "year first"}


def zone_hours(options: ReadOptions, settings: Settings) -> dict[str, float]:
    """The abbreviations that may follow a time, with those of the zone in force."""
    zone = options.timezone or settings.defaults.timezone
    return ZONE_HOURS | (_seasons(zone) if zone else {})


def _seasons(zone: str) -> dict[str, float]:
    """The zone's hours ahead of UTC in winter and in summer, by their abbreviations."""
    moments = [datetime(2025, month, 1, tzinfo=ZoneInfo(zone)) for month in (1, 7)]
    return {f"{moment:%Z}".lower(): (moment.utcoffset() or timedelta()) / timedelta(hours=1) for moment in moments}


class Timeline:
    """Times are microseconds, held as doubles so that NaN can stand for none."""

    def __init__(
        self, time: TimeColumns, identities: Identities, options: ReadOptions, settings: Settings, report: TableReport
    ) -> None:
        self._time, self._identities, self._sheet = time, identities, identities.layout.sheet
        self._options, self._settings, self._report = options, settings, report
        self._zones: Mapping[str, float] = zone_hours(options, settings)
        self._periods: dict[str, float] = {}
        self._usual_period = np.nan

    def instants(self, rows: Rows, sites: Coded, now: float) -> Doubles:
        """Each row's time in UTC. Rows without a usable one are left out of `rows`."""
        parts = self._time.read(rows.chunk.cells, self._zones)
        walls = self._walls(parts)
        self._check_order(rows, parts, walls)
        rows.leave_out(~np.isfinite(walls), "with no readable time", self._time.columns)
        walls = np.where(rows.kept, walls, np.nan)
        self._learn_periods(walls, sites)
        if rows.kept.any() and self._stamps_end:
            if np.isnan(self._usual_period) and self._sheet.publisher.ending:
                self._usual_period = HOUR
            periods = self.periods(sites)
            if np.isnan(periods).any():
                raise DustcastError("its times end periods of unknown length; --stamps start takes them as they are")
            walls = _starts(walls, periods)
            self._report.note(f"times end their periods, so each is moved back {self._usual_period / MINUTE:g} min")
        instants = walls - parts.offset
        if (local := rows.kept & np.isnan(parts.offset)).any():
            self._localise(rows, local, walls, sites, instants)
        if (rows.kept & ~local).any():
            self._report.zones.add("as the file states")
        rows.leave_out(instants < EARLIEST * SECOND, "with a time before 2000", self._time.columns)
        ahead = instants > (now + MAX_AHEAD_SECONDS) * SECOND
        rows.leave_out(ahead, "with a time over 10 minutes ahead; is the time zone right?", self._time.columns)
        return instants

    def periods(self, sites: Coded) -> Doubles:
        """For each row, the usual time between its site's readings."""
        return np.array([self._periods.get(site, self._usual_period) for site in sites.texts])[sites.rows]

    def _learn_periods(self, walls: Doubles, sites: Coded) -> None:
        if all(site in self._periods for site in sites.texts):
            return
        order = np.lexsort((walls, sites.rows))
        owners, gaps = sites.rows[order], np.diff(walls[order])
        real = (gaps > 0) & (owners[1:] == owners[:-1])
        if not real.any():
            return
        # A low quantile sees past missing rows.
        by_site = pd.Series(gaps[real]).groupby(owners[1:][real])
        found = by_site.quantile(0.25, interpolation="lower")[by_site.size() >= 3]
        self._periods = {sites.texts[site]: gap for site, gap in zip(found.index, found, strict=True)} | self._periods
        if np.isnan(self._usual_period):
            self._usual_period = float(np.quantile(gaps[real], 0.25, method="lower"))

    def _walls(self, parts: Parts) -> Doubles:
        days = parts.days[0] if _one_reading(parts.days) else parts.days[self._order]
        return np.asarray(days + np.where(np.isnan(parts.clock), 0, parts.clock))

    def _scan(self) -> Iterator[Parts]:
        return (self._time.read(chunk.cells, self._zones) for chunk in self._sheet.chunks(self._time.needed))

    @cached_property
    def _order(self) -> int:
        """Which of ORDERS the dates are in."""
        if self._options.date_order:
            return ORDERS.index(self._options.date_order)
        seen = pd.DataFrame()
        for parts in self._scan():
            dated = ~np.isnan(parts.days).all(axis=0)
            clock = parts.clock[dated]
            part = pd.DataFrame(dict(enumerate(np.broadcast_to(parts.days, (3, len(parts.clock)))[:, dated])))
            both = pd.concat([seen, part.assign(first=clock, last=clock)])
            seen = both.groupby([0, 1, 2], dropna=False, as_index=False).agg({"first": "min", "last": "max"})
            possible = [order for order in range(3) if seen[order].notna().all()]
            if len(possible) < 2:
                break
        # With none possible, the likeliest is taken, and `_check_order` names the row that contradicts it.
        possible = possible or [int(np.argmax([seen[order].count() for order in range(3)]))]
        if (usual := self._sheet.publisher.date_order) and ORDERS.index(usual) in possible:
            possible = [ORDERS.index(usual)]
        if len(possible) > 1 and not _one_reading(seen[possible].to_numpy().T):
            running = [order for order in possible if _runs_on(seen.sort_values(by=[order]), order)]  # type: ignore[list-item]
            if len(running) != 1:
                raise DustcastError(
                    f"the dates in {self._sheet.label(self._time.date)} could be "
                    f"{' or '.join(_ORDER_NAMES[ORDERS[order]] for order in possible)}; "
                    f"pass --date-order {' or '.join(ORDERS[order] for order in possible)}"
                )
            self._report.note(f"dates are {_ORDER_NAMES[ORDERS[running[0]]]}: only then do the days follow one another")
            return running[0]
        self._report.note(f"dates are {_ORDER_NAMES[ORDERS[possible[0]]]}")
        return possible[0]

    def _check_order(self, rows: Rows, parts: Parts, walls: Doubles) -> None:
        yearly = np.isin(np.abs(np.diff(np.where(np.isinf(walls), np.nan, walls))), (365 * DAY, 366 * DAY))
        if yearly.sum() > max(2, len(walls) / 2) and not self._options.date_order:
            raise DustcastError(
                f"its rows would be a year apart ({rows.example(rows.kept, self._time.date)}); if its dates are "
                "month, day and hour, add the year to them; if not, pass --date-order"
            )
        contrary = rows.kept & np.isnan(walls) & ~np.isnan(parts.days[:2]).all(axis=0)
        if contrary.any() and not self._options.date_order:
            raise DustcastError(
                f"its dates are in more than one order ({rows.example(contrary, self._time.date)} is not "
                f"{_ORDER_NAMES[ORDERS[self._order]]}); --date-order chooses one and leaves out the rest"
            )

    @cached_property
    def _stamps_end(self) -> bool:
        if self._options.stamps:
            return self._options.stamps == "end"
        text = " ".join([self._sheet.titles, *(self._sheet.headers[column] for column in self._time.columns)])
        said = re.search(PERIOD_ENDING, text) and not re.search(PERIOD_STARTING, text)
        if said or self._time.words & {"start", "end"} == {"end"}:
            return True
        if self._sheet.publisher.ending and "start" not in self._time.words:
            self._report.note(
                f"{self._sheet.publisher.name} give each period's end; if this one does not, pass --stamps"
            )
            return True
        if "start" in self._time.words or np.isnan(self._usual_period):
            return False
        # Days that run up to 24:00 and never start at 00:00 are stamped at the end of each period.
        ending, earliest = False, np.inf
        for parts in self._scan():
            clock = parts.clock[np.isfinite(parts.clock)]
            if (clock == 0).any() or (clock % MINUTE).any():
                return False
            ending, earliest = ending | bool((clock == DAY).any()), clock.min(initial=earliest)
        if not ending and earliest == self._usual_period:
            self._report.note("the day starts one period after midnight; if times end their periods, pass --stamps end")
        own = self._identities.layout.native and [self._sheet.headers[each] for each in self._time.columns] == ["time"]
        if ending and own:
            self._report.note("24:00 is read as the next 00:00; if times end their periods, pass --stamps end")
        return ending and not own

    def _localise(self, rows: Rows, local: Bools, walls: Doubles, sites: Coded, instants: Doubles) -> None:
        for zone, members in self._by_zone(rows.chunk, sites, local):
            if zone is None:
                example = rows.example(members, self._time.columns)
                raise DustcastError(f"its times have no offset ({example}); pass --timezone, such as Asia/Shanghai")
            if "standard" in self._time.words:
                instants[members] = walls[members] - min(_seasons(zone).values()) * HOUR
                self._report.zones.add(f"{zone}, standard time all year")
                continue
            self._report.zones.add(zone)
            first, second = _readings_of(walls[members], zone)
            twice = np.zeros(len(walls), dtype=bool)
            twice[members] = first < second
            if twice.any():
                passes = np.array(
                    [self._passes.get((rows.chunk.first_row, row), 0) for row in np.flatnonzero(twice).tolist()]
                )
                passes[passes == 0] = {"first": 1, "second": 2, None: 0}[self._options.repeated_hour]
                both = first < second
                first[both] = np.choose(passes, [np.nan, first[both], second[both]])
            instants[members] = first
            lost = members & np.isnan(instants)
            reason = "in the hour that clocks repeat, which --repeated-hour first or second would place"
            rows.leave_out(lost & twice, reason, self._time.columns)
            reason = f"at a time that {zone} skips; if the logger ignores summer time, pass a zone such as Etc/GMT-1"
            rows.leave_out(lost, reason, self._time.columns)

    def _by_zone(self, chunk: Chunk, sites: Coded, local: Bools) -> Iterator[tuple[str | None, Bools]]:
        given = self._time.zone or self._options.timezone
        zones = sites.renamed([given or self._settings.site(site).timezone or "" for site in sites.texts])
        for column in self._time.zone_column:
            stated = distinct(chunk.cells[column])
            stated = stated.renamed([zone_name(text) for text in stated.texts])
            rows = np.where(stated.among({""}), zones.rows, stated.rows + len(zones.texts))
            zones = Coded(zones.texts + stated.texts, rows)
        for place, zone in enumerate(zones.texts):
            if (members := local & (zones.rows == place)).any():
                yield zone or None, members

    @cached_property
    def _passes(self) -> dict[tuple[int, int], int]:
        """Whether each row in a repeated hour is in its first or second pass, where the order of rows shows it."""
        found, rises, falls = [], 0, 0
        for chunk in self._sheet.chunks(sorted({*self._time.needed, *self._identities.columns})):
            repeated, steps = self._repeated_rows(chunk)
            found.append(repeated)
            rises, falls = rises + int((steps > 0).sum()), falls + int((steps < 0).sum())
        if min(rises, falls) > 0.1 * max(rises, falls) + 1:
            return {}
        rows = pd.concat(found).iloc[:: 1 if rises >= falls else -1].reset_index(drop=True)
        keys = [rows["series"], (rows["wall"] + 6 * HOUR) // DAY]
        turns = rows["wall"].groupby(keys).diff().le(0).groupby(keys)
        rows = rows.assign(number=turns.cumsum() + 1)[turns.transform("sum") == 1]
        return dict(zip(zip(rows["chunk"], rows["row"], strict=True), rows["number"], strict=True))

    def _repeated_rows(self, chunk: Chunk) -> tuple[pd.DataFrame, Doubles]:
        """The rows in a repeated hour, and the step from each other row to the next of its series."""
        parts, sites = self._time.read(chunk.cells, self._zones), self._identities.sites(chunk)
        walls = _starts(self._walls(parts), self.periods(sites)) if self._stamps_end else self._walls(parts)
        twice = np.zeros(chunk.size, dtype=bool)
        for zone, members in self._by_zone(chunk, sites, np.isfinite(walls) & np.isnan(parts.offset)):
            twice[members] = np.less(*_readings_of(walls[members], zone or "UTC"))
        series = self._identities.series(chunk)
        steps = np.asarray(pd.Series(walls).groupby(series.rows).diff(), dtype=np.float64)[~twice]
        names = np.array(series.texts, dtype=object)[series.rows[twice]]
        found = {"chunk": chunk.first_row, "row": np.flatnonzero(twice), "series": names, "wall": walls[twice]}
        return pd.DataFrame(found), steps


def _starts(ends: Doubles, periods: Doubles) -> Doubles:
    """A quarter of an hour that is said to end at 00:14 or 00:14:59 started at 00:00."""
    with np.errstate(invalid="ignore"):
        short = -ends % periods
    return np.asarray(ends - periods + np.where(np.isin(short, (SECOND, MINUTE)) & (periods >= 5 * MINUTE), short, 0))


def _one_reading(days: Doubles) -> bool:
    return all(np.array_equal(days[0], other, equal_nan=True) for other in days[1:])


def _runs_on(dates: pd.DataFrame, order: int) -> bool:
    """Whether, in this order, readings run on through a midnight, or a fortnight's dates mostly follow each other."""
    following = np.diff(dates[order]) == DAY
    overnight = dates["first"].to_numpy()[1:] + DAY - dates["last"].to_numpy()[:-1]
    return bool((following & (overnight <= 6 * HOUR)).any() or (len(dates) > 13 and following.mean() > 0.95))


def _readings_of(walls: Doubles, zone: str) -> tuple[Doubles, Doubles]:
    """The earlier and later instants at which clocks show each time: equal as a rule, NaN if they never do."""
    times = pd.DatetimeIndex(np.clip(walls, 0, 7e15).astype(np.int64).astype("datetime64[us]"))

    def reading(summer: bool) -> Doubles:
        zoned = times.tz_localize(zone, ambiguous=np.full(len(times), summer), nonexistent="NaT")
        return np.where(zoned.isna(), np.nan, zoned.tz_convert(None).to_numpy("datetime64[us]").astype(np.int64))

    one, other = reading(True), reading(False)
    return np.minimum(one, other), np.maximum(one, other)
