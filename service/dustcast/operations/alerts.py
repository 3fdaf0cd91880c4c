"""What a dispatcher can do with alerts. `by` is the name of the key, which a request may add a person to."""

from collections.abc import Callable
from typing import TypeVar

from dustcast.core.errors import NotFound
from dustcast.core.words import say, translatable
from dustcast.operations.cycle import decide_again
from dustcast.operations.routes import check_assignable, plan_again
from dustcast.operations.runtime import Runtime
from dustcast.planning import actions, jobs
from dustcast.planning.alert import Alert
from dustcast.planning.editor import AlertEditor
from dustcast.planning.requests import AlertOrder, Assignment, Dismissal, Hush, Job, Note, Override
from dustcast.planning.state import Silence

AnOrder = TypeVar("AnOrder", bound=AlertOrder)

_NO_SUCH_ALERT = translatable("there is no alert with that id")


def find(runtime: Runtime, alert_id: str) -> Alert:
    if alert := runtime.alerts.get(alert_id):
        return alert
    raise NotFound(say(_NO_SUCH_ALERT))


def acknowledge(runtime: Runtime, alert_id: str, order: Note, by: str) -> Alert:
    return _act(runtime, alert_id, actions.acknowledge, order, by)


def assign(runtime: Runtime, alert_id: str, order: Assignment, by: str) -> Alert:
    """With a fleet, a pass can go only to one of its trucks. Anyone can be sent to a sensor."""
    if runtime.settings.fleet and find(runtime, alert_id).kind != "maintenance":
        check_assignable(runtime, order.assignee)
    return _planned(runtime, _act(runtime, alert_id, actions.assign, order, by))


def complete(runtime: Runtime, alert_id: str, order: Note, by: str) -> Alert:
    return _act(runtime, alert_id, actions.complete, order, by)


def dismiss(runtime: Runtime, alert_id: str, order: Dismissal, by: str) -> Alert:
    return _act(runtime, alert_id, actions.dismiss, order, by)


def restore(runtime: Runtime, alert_id: str, order: Note, by: str) -> Alert:
    """Undoes a dismissal."""
    alert = _act(runtime, alert_id, actions.restore, order, by)
    decide_again(runtime, alert.site)
    return find(runtime, alert_id)


def override(runtime: Runtime, alert_id: str, order: Override, by: str) -> Alert:
    return _planned(runtime, _act(runtime, alert_id, actions.override, order, by))


def make_job(runtime: Runtime, site: str, order: Job, by: str) -> Alert:
    return _planned(runtime, runtime.changes.on_site(site, jobs.make_job, order, order.author(by)))


def silence(runtime: Runtime, site: str, order: Hush, by: str, seen: int | None = None) -> Silence:
    return runtime.changes.on_site(site, actions.silence, order, order.author(by), seen)


def end_silence(runtime: Runtime, site: str, by: str, seen: int | None = None) -> None:
    runtime.changes.on_site(site, actions.end_silence, by, seen)


def _act(
    runtime: Runtime, alert_id: str, action: Callable[[AlertEditor, str, AnOrder, str], Alert], order: AnOrder, by: str
) -> Alert:
    if (site := runtime.alerts.site_of(alert_id)) is None:
        raise NotFound(say(_NO_SUCH_ALERT))
    return runtime.changes.on_site(site, action, alert_id, order, order.author(by))


def _planned(runtime: Runtime, alert: Alert) -> Alert:
    """The alert once its passes have their trucks."""
    return find(runtime, alert.id) if plan_again(runtime) else alert
