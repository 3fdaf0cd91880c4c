"""Applies the functions of `planning` to the stored states of sites, each change in one step with its messages."""

import logging
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Concatenate, ParamSpec, TypeVar

from dustcast.core.clock import Clock
from dustcast.core.errors import NotFound
from dustcast.core.words import say, translatable
from dustcast.planning.alert import Event
from dustcast.planning.editor import AlertEditor
from dustcast.planning.lifecycle import let_time_pass
from dustcast.planning.news import refresh
from dustcast.planning.passes import Pass
from dustcast.planning.state import SiteState
from dustcast.planning.step import conclude
from dustcast.settings.load import Settings
from dustcast.store.states import Outcome, StateStore
from dustcast.store.stats import Name, Stats

log = logging.getLogger(__name__)

P = ParamSpec("P")
T = TypeVar("T")

NO_SUCH_PASS = translatable("there is no pass with that id; a tentative one may have been dropped from the plan")


@dataclass(frozen=True)
class SiteChanges:
    store: StateStore
    stats: Stats
    settings: Callable[[], Settings]
    clock: Clock

    def editor(self, site: str, state: SiteState, now: float) -> AlertEditor:
        settings = self.settings()
        return AlertEditor(site, state, settings.site(site), now, fleet=settings.fleet)

    def on_site(
        self, site: str, action: Callable[Concatenate[AlertEditor, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        """Applies an action, as in `on_site(site, actions.silence, order, by)`."""
        results = []

        def step(site: str, state: SiteState) -> Outcome:
            editor = self.editor(site, state, self.clock())
            let_time_pass(editor)
            results.append(action(editor, *args, **kwargs))
            conclude(editor)
            return outcome_of(editor)

        self.store.change(site, step)
        return results[-1]

    def on_pass(self, found: Pass, action: Callable[[AlertEditor, Pass], object]) -> Pass:
        """Likewise for a pass, as it stands by then. One from the archive is changed in its site's state."""

        def act(editor: AlertEditor) -> Pass:
            own = next((own for own in editor.state.passes if own.id == found.id), None)
            if own is None and found.is_open:
                raise NotFound(say(NO_SUCH_PASS))
            if own is None:
                editor.state.passes.append(own := found.model_copy())
            action(editor, own)
            return own

        return self.on_site(found.site, act)

    def on_many(self, shard: int, held: Mapping[str, bytes], now: float, edit: Callable[[AlertEditor], bool]) -> None:
        """For a cycle. `edit` says whether to keep its change. A site that fails is counted, and the others go on."""
        counts = Counter[Name]()

        def step(site: str, state: SiteState) -> Outcome | None:
            try:
                editor = self.editor(site, state, now)
                return outcome_of(editor) if edit(editor) else None
            except Exception:
                log.exception("cannot decide for site %r", site)
                counts["site_failures", "decide"] += 1
                return None

        for event in self.store.change_many(shard, held, step):
            if isinstance(event, Event):
                kind = "job" if event.data.manual else event.data.kind
                counts["alert_events", kind, event.type.removeprefix("alert.")] += 1
        if counts:
            self.stats.add(counts)


def outcome_of(editor: AlertEditor) -> Outcome:
    for tracked in editor.state.unresolved:
        refresh(editor, tracked)
    return Outcome(editor.close(), editor.events, editor.retired, editor.retired_passes)
