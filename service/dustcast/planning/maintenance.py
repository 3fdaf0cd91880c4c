"""The life of a maintenance alert: one for a whole spell of sensor trouble, and never a truck."""

from dustcast.core.clock import utc
from dustcast.planning.editor import AlertEditor
from dustcast.planning.lifecycle import resolve
from dustcast.planning.signals import SILENT, Signal

# A failing sensor often works for a while between faults.
_PROBATION_SECONDS = 3 * 3600


def follow_trouble(editor: AlertEditor, signal: Signal) -> None:
    tracked = editor.state.cases.get("trouble")
    if not signal.trouble:
        if tracked:
            watched = [name for name in tracked.alert.pollutants if name in editor.rules.fixed_threshold]
            proven = tracked.alert.faults == (SILENT,) or signal.end - tracked.warm_bucket >= _PROBATION_SECONDS
            if proven and all(name in signal.usable for name in watched):
                resolve(editor, tracked, "cleared")
        return
    kinds = tuple(sorted({kind for found in signal.trouble.values() for kind in found}))
    if tracked and tracked.alert.state == "resolved" and not signal.trouble.keys() <= set(tracked.alert.pollutants):
        # Dismissing the alert for one sensor does not cover another.
        tracked = None
    if tracked:
        tracked.warm_bucket = signal.end
        tracked.alert.faults = tuple(sorted({*tracked.alert.faults, *kinds}))
        tracked.alert.pollutants = tuple(dict.fromkeys((*tracked.alert.pollutants, *signal.trouble)))
    elif not editor.rules.maintenance:
        since = utc(signal.trouble_since)
        tracked = editor.open(
            "trouble", signal.end, kind="maintenance", starts_at=since, pollutants=tuple(signal.trouble), faults=kinds
        )
        editor.log(tracked, "opened", note=", ".join(kinds))
