"""What a dispatcher can do with alerts. `by` is the name of the key, which a request may add a person to."""

from dustcast.alerts.changes import NO_SUCH_ALERT
from dustcast.core.errors import NotFound
from dustcast.operations.routes import plan_new_work
from dustcast.operations.runtime import Runtime
from dustcast.planning import actions
from dustcast.planning.alert import Alert
from dustcast.planning.requests import Assignment, Dismissal, Hush, Job, Note, Override
from dustcast.planning.state import Silence


def find(runtime: Runtime, alert_id: str) -> Alert:
    if alert := runtime.alerts.get(alert_id):
        return alert
    raise NotFound(NO_SUCH_ALERT)


def acknowledge(runtime: Runtime, alert_id: str, order: Note, by: str) -> Alert:
    return runtime.alert_changes.on_alert(alert_id, actions.acknowledge, order.author(by), order.note)


def assign(runtime: Runtime, alert_id: str, order: Assignment, by: str) -> Alert:
    alert = runtime.alert_changes.on_alert(alert_id, actions.assign, order.author(by), order.assignee)
    plan_new_work(runtime)
    return alert


def complete(runtime: Runtime, alert_id: str, order: Note, by: str) -> Alert:
    return runtime.alert_changes.on_alert(alert_id, actions.complete, order.author(by), order.note)


def dismiss(runtime: Runtime, alert_id: str, order: Dismissal, by: str) -> Alert:
    return runtime.alert_changes.on_alert(alert_id, actions.dismiss, order.author(by), order.reason)


def override(runtime: Runtime, alert_id: str, order: Override, by: str) -> Alert:
    alert = runtime.alert_changes.on_alert(alert_id, actions.override, order.author(by), order.reason, order.holds)
    plan_new_work(runtime)
    return alert


def make_job(runtime: Runtime, site: str, order: Job, by: str) -> Alert:
    at = order.at.timestamp() if order.at else None
    details = order.model_dump(exclude={"by", "reason", "at"})
    alert = runtime.alert_changes.on_site(site, actions.make_job, order.author(by), order.reason, at=at, **details)
    plan_new_work(runtime)
    return alert


def silence(runtime: Runtime, site: str, order: Hush, by: str) -> Silence:
    return runtime.alert_changes.on_site(site, actions.silence, order.author(by), order.reason, order.minutes)


def end_silence(runtime: Runtime, site: str, by: str) -> None:
    runtime.alert_changes.on_site(site, actions.end_silence, by)
