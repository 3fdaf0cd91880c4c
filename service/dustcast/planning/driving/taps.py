"""A driver's tap, which may arrive long after it was made. It acts on the pass shown, and overwrites nobody."""

from datetime import datetime
from typing import Annotated, Literal

from pydantic import BaseModel, Field

from dustcast.planning import pass_actions
from dustcast.planning.editor import AlertEditor
from dustcast.planning.lifecycle import mark_done
from dustcast.planning.passes import Obstacle, Pass
from dustcast.planning.requests import Completion, Failure, Litres, Note, SeenPass, Words
from dustcast_models.data.grid import DAY

Action = Literal["accept", "done", "miss", "undo", "log", "refilled", "seen", "breakdown", "repaired"]
_Id = Annotated[str, Field(min_length=1, max_length=64)]


class Tap(BaseModel, extra="forbid"):
    """`age` is the seconds since it was made, which a phone knows even if its clock is wrong."""

    id: _Id
    action: Action
    age: float = Field(default=0, ge=0, le=366 * DAY)
    stops: list[SeenPass] = Field(default=[], max_length=1000)
    litres: Litres | None = None
    reason: Obstacle = "other"
    note: Words | None = None
    early: bool = False  # the driver has confirmed that it is done long before its time
    as_planned: bool = False  # it was done at its planned time, and only the word is late


def act(editor: AlertEditor, own: Pass, tap: Tap, version: int | None, truck: str, at: datetime) -> bool:
    """Says whether the pass is now as the driver said. If not, someone else came first and nothing has changed."""
    if tap.action == "done":
        return _complete(editor, own, tap, truck, at)
    if own.truck != truck:
        return False
    if tap.action == "accept":
        return _accept(editor, own, version, truck, at)
    return _fail(editor, own, tap, truck, at) if tap.action == "miss" else _undo(editor, own, truck)


def has_had(truck: str, own: Pass) -> bool:
    return own.truck == truck or any(entry.truck == truck for entry in own.history)


def _accept(editor: AlertEditor, own: Pass, version: int | None, truck: str, at: datetime) -> bool:
    if own.accepted_at or own.counts:
        return True
    # Its version also rises with what the driver has done since the page was loaded.
    if not own.is_open or (version != own.version and not _last_word_is(truck, own)):
        return False
    pass_actions.accept(editor, own, Note(), truck)
    own.accepted_at = own.history[-1].at = at
    return True


def _complete(editor: AlertEditor, own: Pass, tap: Tap, truck: str, at: datetime) -> bool:
    if own.state == "done":
        if own.truck == truck and own.evidence == "position":
            pass_actions.complete(editor, own, Completion(litres=tap.litres), truck)
            return True
        return _last_word_is(truck, own)
    if at < own.early_before and not tap.early and own.truck == truck and own.is_open:
        return False
    lost = (entry for entry in own.history if entry.truck == truck and entry.change in ("released", "cancelled"))
    # Work that was over before the pass was taken away counts, though word of it comes afterwards.
    in_time = any(entry.at > at for entry in lost)
    still_mine = own.truck == truck and (own.is_open or own.counts or _last_word_is(truck, own))
    if not (still_mine or (in_time and not (own.state == "missed" and own.history[-1].by))):
        return False
    if own.truck != truck:
        own.truck, own.accepted_at = truck, None
    when = own.planned_at if tap.as_planned and own.planned_at < at else at
    own.litres = own.litres if tap.litres is None else tap.litres
    mark_done(editor, own, when.timestamp(), "person", truck, tap.note)
    return True


def _fail(editor: AlertEditor, own: Pass, tap: Tap, truck: str, at: datetime) -> bool:
    if not (own.is_open or own.state == "unconfirmed"):
        return own.state == "missed" and _last_word_is(truck, own)
    pass_actions.fail(editor, own, Failure(reason=tap.reason, note=tap.note), truck)
    own.history[-1].at = at
    return True


def _undo(editor: AlertEditor, own: Pass, truck: str) -> bool:
    if own.state not in ("done", "missed"):
        return own.state != "cancelled" or _last_word_is(truck, own)
    if not may_undo(truck, own):
        return False
    pass_actions.undo(editor, own, Note(), truck)
    return True


def may_undo(truck: str, own: Pass) -> bool:
    """A driver can take back their own word, and what the truck's positions seemed to show."""
    return own.evidence == "position" or _last_word_is(truck, own)


def _last_word_is(truck: str, own: Pass) -> bool:
    return bool(own.history) and own.history[-1].by == truck
