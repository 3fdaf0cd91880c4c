"""What a truck's positions show: where it is, and where it has stayed long enough to have made a pass."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from dustcast.planning.editor import AlertEditor
from dustcast.planning.fleet.positions import TruckPosition
from dustcast.planning.lifecycle import mark_done

# A stay confirms a pass only this near to its planned time.
_EARLY_SECONDS, _LATE_SECONDS = 3600, 2 * 3600
# So much of the track on either side of a position bears on what that confirms.
REACH_SECONDS = 4 * 3600
# Over a longer gap between two positions, the truck may have been anywhere.
_LONGEST_GAP_SECONDS = 20 * 60


class Stay(NamedTuple):
    start: float
    end: float


def confirm_by_dwell(editor: AlertEditor, truck: str, track: Sequence[TruckPosition]) -> bool:
    """Marks the truck's passes at the site as done where its track stays there, and says whether it marked any."""
    rules, fleet = editor.rules, editor.fleet
    if fleet is None or rules.latitude is None or rules.longitude is None:
        return False
    stays, marked = list(_stays(track, rules.latitude, rules.longitude, fleet.dwell_metres)), False
    for own in sorted(editor.state.passes, key=lambda each: each.planned_at):
        if own.truck != truck or not (own.is_open or own.state == "unconfirmed"):
            continue
        # Someone who undid a confirmation knows better than the positions until then, but not than a later visit.
        undone = max((entry.at.timestamp() for entry in own.history if entry.change == "undone"), default=-math.inf)
        shown = [other.time for other in editor.state.passes if other.truck == truck and other.state == "done"]
        for stay in (stay for stay in stays if stay.start > undone):
            # A truck that was parked there already, or stayed on after another pass, must stay into this one's time.
            parked = stay.start < own.time - _EARLY_SECONDS or any(stay.start <= time <= stay.end for time in shown)
            start = max(stay.start, own.time) if parked else stay.start
            dwell = 60 * min(fleet.dwell_minutes, own.work_minutes)
            if start <= own.time + _LATE_SECONDS and stay.end - start >= dwell:
                mark_done(editor, own, start, "position", None)
                marked = True
                break
    return marked


def _stays(track: Sequence[TruckPosition], latitude: float, longitude: float, metres: float) -> Iterator[Stay]:
    start, last = None, -math.inf
    for position in track:
        near = position.metres_to(latitude, longitude) <= metres
        if start is not None and (not near or position.time - last > _LONGEST_GAP_SECONDS):
            yield Stay(start, last)
            start = None
        if near:
            start, last = position.time if start is None else start, position.time
    if start is not None:
        yield Stay(start, last)
