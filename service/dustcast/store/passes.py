"""Finds and lists passes, whether they are in their site's state or in the archive."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator

import pyarrow as pa
import pyarrow.compute as pc

from dustcast.planning.passes import OPEN, Pass
from dustcast.store.alert_archive import Cursor
from dustcast.store.pass_archive import PassFilter, place_of
from dustcast.store.retired import instant
from dustcast.store.state_index import PassLine
from dustcast.store.states import StateStore
from dustcast_models.data.grid import DAY

_FURTHEST_FROM_PLAN = 3 * DAY


class PassStore:
    def __init__(self, states: StateStore) -> None:
        self._states, self.past = states, states.past_passes

    def get(self, pass_id: str) -> Pass | None:
        line = self._states.look_up(PassLine, [pass_id]).get(pass_id)
        current = (own for own in (self._states.of(line.site).passes if line else ()) if own.id == pass_id)
        return next(current, None) or self.past.get(pass_id)

    def page(self, wanted: PassFilter, limit: int | None = None, after: Cursor | None = None) -> list[Pass]:
        """In order of planned time. `after` is `place_of` the last pass of the page before."""
        # Passes move from the states to the archive, so reading in that order misses none.
        lines = self._states.index(PassLine, wanted.shards)
        places = sorted(
            ((line.planned, name), line.site)
            for name, line in lines.items()
            if line.listed
            and wanted.accepts(line.site, line.truck, line.state, line.alert, line.planned / 1e6)
            and (not after or (line.planned, name) > after)
        )
        states = self._states.read({site for _, site in places[:limit]}).values()
        found = [own for state in states for own in state.passes if own.is_listed and own in wanted]
        if wanted.state not in OPEN:
            found += self.past.earliest(wanted, limit, after, lines.keys() | {own.id for own in found})
        return sorted((own for own in found if not after or place_of(own) > after), key=place_of)[:limit]

    def tables(self, sites: Collection[str] | None, start: float | None, end: float | None) -> Iterator[pa.Table]:
        """The main fields of the passes of [start, end), a shard at a time, and the `time` at which each was made.

        One that was not made, or was made days from its planned time, belongs to the period of the planned time.
        """
        members, reach = None if sites is None else set(sites), _FURTHEST_FROM_PLAN
        near = PassFilter(members, start=start and start - reach, end=end and end + reach)
        for shard in near.shards:
            lines = self._states.index(PassLine, [shard]).values()
            found = {line.site for line in lines if near.accepts(line.site, None, "", None, line.planned / 1e6)}
            states = self._states.read(found).values()
            table = self.past.table(shard, near, [own for state in states for own in state.passes if own.is_listed])
            time = pc.coalesce(table["done_at"], table["planned_at"])
            as_planned = pc.less(pc.abs(pc.seconds_between(time, table["planned_at"])), reach)
            counted = pc.if_else(as_planned, time, table["planned_at"])
            table = table.add_column(1, "time", time)
            within = pc.greater_equal(counted, instant(start or 0))
            yield table.filter(within if end is None else pc.and_(within, pc.less(counted, instant(end))))

    def sites(self, chosen: Callable[[PassLine], bool] = lambda _: True) -> set[str]:
        """Those with such a pass in their state."""
        return {line.site for line in self._states.index(PassLine).values() if chosen(line)}

    def recent(self, chosen: Callable[[PassLine], bool] = lambda _: True) -> list[Pass]:
        """Of the passes that are open or of the last day. Only the sites of those that are chosen are read."""
        lines = {name: line for name, line in self._states.index(PassLine).items() if chosen(line)}
        states = self._states.read({line.site for line in lines.values()}).values()
        return [own for state in states for own in state.passes if own.id in lines]

    def lately_done(self) -> set[str]:
        """The ids of those of the last day."""
        return {name for name, line in self._states.index(PassLine).items() if line.state == "done"}

    def counts(self) -> Counter[str]:
        """The open passes and those of the last day, by state; but an open one that is in trouble, by that."""
        lines = self._states.index(PassLine).values()
        return Counter(line.trouble if line.trouble and line.state in OPEN else line.state for line in lines)
