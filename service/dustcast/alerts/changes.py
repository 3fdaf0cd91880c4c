"""A dispatcher's actions on stored alerts, for the API and the console."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Concatenate, ParamSpec, TypeVar

from dustcast.core.clock import Clock
from dustcast.core.errors import Conflict, NotFound
from dustcast.planning.editor import AlertEditor
from dustcast.planning.state import SiteState
from dustcast.settings.load import Settings
from dustcast.store.alerts import AlertStore, Outcome

P = ParamSpec("P")
T = TypeVar("T")

NO_SUCH_ALERT = "there is no alert with that id"


@dataclass(frozen=True)
class AlertChanges:
    store: AlertStore
    settings: Callable[[], Settings]
    clock: Clock

    def on_site(
        self, site: str, action: Callable[Concatenate[AlertEditor, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        """Applies one of `planning.actions` atomically, as in `on_site(site, actions.silence, by, why, 60)`."""
        results = []

        def step(site: str, state: SiteState) -> Outcome:
            editor = AlertEditor(site, state, self.settings().site(site), self.clock())
            results.append(action(editor, *args, **kwargs))
            return outcome_of(editor)

        self.store.change(site, step)
        return results[-1]

    def on_alert(
        self, alert_id: str, action: Callable[Concatenate[AlertEditor, str, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        """Likewise, as in `on_alert(alert_id, actions.acknowledge, by, note)`."""
        if (site := self.store.site_of(alert_id)) is None:
            raise (
                Conflict("the alert is already resolved") if self.store.past.get(alert_id) else NotFound(NO_SUCH_ALERT)
            )
        return self.on_site(site, action, alert_id, *args, **kwargs)


def outcome_of(editor: AlertEditor) -> Outcome:
    for tracked in editor.state.cases.values():
        if tracked.alert.state != "resolved":
            editor.refresh(tracked)
    return Outcome(editor.close(), editor.events, editor.retired)
