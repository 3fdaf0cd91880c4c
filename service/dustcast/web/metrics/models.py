"""How the models are doing: which one serves, and its live skill."""

from collections.abc import Callable, Iterator
from functools import lru_cache

from prometheus_client.core import Metric

from dustcast.forecasting.skill import RECENT_DAYS, Scoreboard, Skill, scoreboard
from dustcast.forecasting.status import step_status
from dustcast.operations.models import steps_in_use
from dustcast.operations.runtime import Runtime
from dustcast.web.metrics.series import gauge

_FIGURES = {
    "cases": "Forecasts that were scored",
    "mae": "The mean absolute error",
    "skill": "1 less the error over that of persistence",
    "coverage": "The share of measurements between q10 and q90",
    "hits": "Exceedances that were forecast",
    "misses": "Exceedances that were not forecast",
    "false_alarms": "Forecast exceedances that did not come",
}
_REREAD_SECONDS = 300


def serving(runtime: Runtime) -> Iterator[Metric]:
    registry = runtime.registry
    steps = {str(step): step_status(registry, step) for step in steps_in_use(runtime)}
    versions = {(step, own.serving.recipe.model, own.serving.id): 1 for step, own in steps.items() if own.serving}
    failed = {step: bool(status.training and status.training.outcome == "failed") for step, status in steps.items()}
    yield gauge(
        "model_serving", "1 for the version that serves each step.", versions, "step_minutes", "model", "version"
    )
    yield gauge("training_failed", "1 if the latest automatic training failed.", failed, "step_minutes")


def skill(runtime: Runtime, watched: Callable[[], tuple[str, ...]]) -> Iterator[Metric]:
    board = _scoreboard(runtime, watched(), runtime.stats.get("cycle_succeeded_at"), runtime.clock() // _REREAD_SECONDS)
    pooled = {(row.target, str(row.lead_minutes), str(row.step_minutes)): row for row in board.overall}
    own = {
        (row.target, str(row.lead_minutes), site): row
        for site, rows in board.sites.items()
        for row in rows
        if row.step_minutes == runtime.settings.site(site).step_minutes
    }
    yield from _gauges("live", pooled, "step_minutes")
    yield from _gauges("site_live", own, "site")


@lru_cache(maxsize=1)
def _scoreboard(runtime: Runtime, sites: tuple[str, ...], *_as_of: float | None) -> Scoreboard:
    """It reads a week of every site's sums, which change far less often than Prometheus asks."""
    return scoreboard(runtime.skill, runtime.clock(), sites)


def _gauges(prefix: str, rows: dict[tuple[str, str, str], Skill], last_label: str) -> Iterator[Metric]:
    for figure, meaning in _FIGURES.items():
        values = {labels: value for labels, row in rows.items() if (value := getattr(row, figure)) is not None}
        meaning = f"{meaning}, over {RECENT_DAYS} days."
        yield gauge(f"{prefix}_{figure}", meaning, values, "target", "lead_minutes", last_label)
