"""What drivers and dispatchers can do with passes. A truck's key reaches only that truck's."""

from collections.abc import Callable
from typing import TypeVar

from dustcast.alerts.changes import NO_SUCH_PASS
from dustcast.core.errors import Invalid, NotFound
from dustcast.core.words import say
from dustcast.operations.routes import NO_SUCH_TRUCK, check_assignable, plan_again
from dustcast.operations.runtime import Runtime
from dustcast.planning import pass_actions
from dustcast.planning.editor import AlertEditor
from dustcast.planning.passes import Pass
from dustcast.planning.requests import Completion, Failure, LoggedPass, Note, TruckChoice
from dustcast.store.keys import Access
from dustcast.store.pass_archive import PassFilter

AnOrder = TypeVar("AnOrder", bound=Note)


def find(runtime: Runtime, pass_id: str, access: Access) -> Pass:
    if (own := runtime.passes.get(pass_id)) is None:
        raise NotFound(say(NO_SUCH_PASS))
    access.check_truck(own.truck)
    return own


def accept(runtime: Runtime, pass_id: str, order: Note, access: Access) -> Pass:
    with runtime.routes.unchanging():
        return _act(runtime, pass_id, pass_actions.accept, order, access)


def assign(runtime: Runtime, pass_id: str, order: TruckChoice, access: Access) -> Pass:
    check_assignable(runtime, order.truck)
    return _planned(runtime, _act(runtime, pass_id, pass_actions.assign, order, access))


def complete(runtime: Runtime, pass_id: str, order: Completion, access: Access) -> Pass:
    return _act(runtime, pass_id, pass_actions.complete, order, access)


def fail(runtime: Runtime, pass_id: str, order: Failure, access: Access) -> Pass:
    return _act(runtime, pass_id, pass_actions.fail, order, access)


def undo(runtime: Runtime, pass_id: str, order: Note, access: Access) -> Pass:
    own = _act(runtime, pass_id, pass_actions.undo, order, access)
    return _planned(runtime, own) if own.is_open else own


def log_past(runtime: Runtime, site: str, order: LoggedPass, by: str) -> Pass:
    """Records a pass that was made outside the plan. The same site, time and truck are one pass."""
    fleet = runtime.settings.fleet
    if fleet and order.truck is not None and order.truck not in fleet.trucks:
        raise Invalid(say(NO_SUCH_TRUCK))
    at = order.at.timestamp()
    if known := runtime.passes.past.get(pass_actions.logged_id(site, order), PassFilter([site], start=at, end=at + 1)):
        return runtime.changes.on_pass(
            known, lambda editor, _own: pass_actions.log_past(editor, order, order.author(by))
        )
    return runtime.changes.on_site(site, pass_actions.log_past, order, order.author(by))


def _act(
    runtime: Runtime,
    pass_id: str,
    action: Callable[[AlertEditor, Pass, AnOrder, str], None],
    order: AnOrder,
    access: Access,
) -> Pass:
    def act(editor: AlertEditor, own: Pass) -> None:
        # It may have gone to another truck since it was found.
        access.check_truck(own.truck)
        action(editor, own, order, order.author(access.name))

    return runtime.changes.on_pass(find(runtime, pass_id, access), act)


def _planned(runtime: Runtime, own: Pass) -> Pass:
    return (runtime.passes.get(own.id) if plan_again(runtime) else None) or own
