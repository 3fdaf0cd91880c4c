"""Adds a watering log to the record of passes. However often a pass is told of, it is stored once."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import pyarrow as pa
from pydantic import ValidationError

from dustcast.buckets.history import by_own_names
from dustcast.core.errors import Invalid
from dustcast.core.times import EARLIEST, MAX_AHEAD_SECONDS
from dustcast.operations.runtime import Runtime
from dustcast.planning.editor import AlertEditor
from dustcast.planning.lifecycle import mark_done
from dustcast.planning.pass_actions import log_past
from dustcast.planning.passes import Pass
from dustcast.planning.requests import LoggedPass
from dustcast.planning.state import SiteState
from dustcast.settings.load import Settings
from dustcast.store.db import by_shard
from dustcast.store.pass_archive import PassFilter
from dustcast_models.data.grid import DAY

Outcome = Literal["added", "confirmed", "corrected", "known"]

# A crew's log and a plan differ by this much and still mean the same pass.
_SAME_PASS_SECONDS = 30 * 60


@dataclass
class Imported:
    """`strangers` are the log's sites that have neither readings nor settings."""

    outcomes: Counter[Outcome] = field(default_factory=Counter)
    without_litres: int = 0
    strangers: list[str] = field(default_factory=list)


def import_log(runtime: Runtime, log: pa.Table, by: str) -> Imported:
    """`log` is what `read_pass_log` gives. Nothing is stored unless every row is sound."""
    known, now = runtime.history.latest().keys() | runtime.settings.sites.keys(), runtime.clock()
    orders = _orders(by_own_names(log, _other_names(runtime.settings, known)), now)
    imported = Imported(strangers=sorted(orders.keys() - known))
    imported.without_litres = sum(order.litres is None for own in orders.values() for order in own)
    imported.outcomes["known"] = len(log) - sum(map(len, orders.values()))
    for shard, sites in by_shard(orders).items():
        times = [order.at.timestamp() for site in sites for order in orders[site]]
        stored = defaultdict(list)
        for own in runtime.passes.page(PassFilter(set(sites), start=min(times) - DAY, end=max(times) + DAY)):
            stored[own.site].append(own)
        live = {own.id for state in runtime.states.read(sites).values() for own in state.passes}
        filed = []
        for site in sites:
            for order, same in _paired(orders[site], stored[site]):
                imported.outcomes[outcome := _outcome(order, same)] += 1
                if outcome == "known":
                    continue
                # The planner must know of a recent pass. Older ones go straight to the archive, all in one write.
                if same.id in live if same else order.at.timestamp() > now - DAY:
                    runtime.changes.on_site(site, _enter, order, same, by)
                else:
                    filed.append(_enter(runtime.changes.editor(site, SiteState(), now), order, same, by))
        runtime.passes.past.append(shard, filed)
    return imported


def _other_names(settings: Settings, ids: set[str]) -> dict[str, str]:
    """People write a site's name in a log, which serves if no other site has it."""
    names = Counter(own.name for own in settings.sites.values())
    named = {own.name: site for site, own in settings.sites.items() if own.name and names[own.name] == 1}
    return {name: site for name, site in named.items() if name not in ids} | settings.aliases()


def _orders(log: pa.Table, now: float) -> dict[str, list[LoggedPass]]:
    """By site. Of rows with the same site, time and truck, the last counts."""
    orders: dict[str, dict[object, LoggedPass]] = defaultdict(dict)
    for row in log.to_pylist():
        order = _order(row, now)
        orders[row["site"]][order.at, order.truck] = order
    return {site: list(own.values()) for site, own in orders.items()}


def _order(row: dict[str, Any], now: float) -> LoggedPass:
    if not EARLIEST <= row["time"].timestamp() <= now + MAX_AHEAD_SECONDS:
        raise Invalid(f"nothing was imported, because row {row['row']} is in the future, or before 2000")
    try:
        litres = None if row["litres"] is None else round(row["litres"])
        return LoggedPass(at=row["time"], truck=row["truck"], litres=litres)
    except ValidationError as error:
        place, cause = error.errors()[0]["loc"][0], error.errors()[0]["msg"]
        raise Invalid(f"nothing was imported, because of the {place} in row {row['row']}: {cause}") from None


def _paired(orders: Sequence[LoggedPass], stored: Sequence[Pass]) -> Iterator[tuple[LoggedPass, Pass | None]]:
    """Each row with the stored pass that it tells of, if any. The closest pairs are made first."""
    slots = defaultdict(list)
    for own in stored:
        if own.purpose == "logged" or own.counts or (own.is_open and own.called):
            slots[own.time // _SAME_PASS_SECONDS].append(own)
    candidates = []
    for number, order in enumerate(orders):
        at = order.at.timestamp()
        for own in (own for shift in (-1, 0, 1) for own in slots.get(at // _SAME_PASS_SECONDS + shift, ())):
            gap, most = abs(own.time - at), 1 if own.purpose == "logged" else _SAME_PASS_SECONDS
            if gap < most and (own.truck == order.truck or None in (own.truck, order.truck)):
                candidates.append((gap, own.truck != order.truck, number, own))
    pairs, taken = dict[int, Pass](), set[str]()
    for *_, number, own in sorted(candidates, key=lambda each: each[:3]):
        if number not in pairs and own.id not in taken:
            pairs[number] = own
            taken.add(own.id)
    return ((order, pairs.get(number)) for number, order in enumerate(orders))


def _outcome(order: LoggedPass, same: Pass | None) -> Outcome:
    if same is None:
        return "added"
    if same.state != "done":
        # Someone has taken this very entry back, which loading the file again must not undo.
        return "known" if any(entry.change == "undone" for entry in same.history) else "confirmed"
    return "known" if order.litres in (None, same.litres) and order.truck in (None, same.truck) else "corrected"


def _enter(editor: AlertEditor, order: LoggedPass, same: Pass | None, by: str) -> Pass:
    if same is None:
        return log_past(editor, order, by)
    own = next((own for own in editor.state.passes if own.id == same.id), None)
    if own is None:
        editor.state.passes.append(own := same.model_copy())
    own.truck, own.litres = order.truck or own.truck, own.litres if order.litres is None else order.litres
    mark_done(editor, own, (own.done_at or order.at).timestamp(), own.evidence or "person", by)
    return own
