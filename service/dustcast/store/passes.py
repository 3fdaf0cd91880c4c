"""Finds and lists passes, whether they are in their site's state or in the archive."""

from collections import Counter

from dustcast.planning.passes import OPEN, Pass
from dustcast.store.alert_archive import Cursor
from dustcast.store.pass_archive import PassFilter, place_of
from dustcast.store.state_index import PassLine
from dustcast.store.states import StateStore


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

    def sites(self, *, only_open: bool = False) -> set[str]:
        """Those with a pass in their state."""
        return {line.site for line in self._states.index(PassLine).values() if line.state in OPEN or not only_open}

    def open_passes(self) -> list[Pass]:
        return [own for state in self._states.read(self.sites(only_open=True)).values() for own in state.open_passes]

    def counts(self) -> Counter[str]:
        """The open passes and those of the last day, by state; but an open one that is in trouble, by that."""
        lines = self._states.index(PassLine).values()
        return Counter(line.trouble if line.trouble and line.state in OPEN else line.state for line in lines)
