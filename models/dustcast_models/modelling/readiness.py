"""What a site has given the model, and what it must still give before the model serves it. No torch is needed."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from dustcast_models import health
from dustcast_models.data.arrays import Floats
from dustcast_models.data.channels import CHANNELS
from dustcast_models.data.panel import Origins, Panel
from dustcast_models.modelling.forecaster import Spec
from dustcast_models.modelling.samples import FEWEST_DAYS
from dustcast_models.modelling.target_summary import SLOT_STEPS, window_steps
from dustcast_models.translatable import in_english

MIXER_WARM_UP_HOURS = 24


@dataclass(frozen=True)
class Readiness:
    """`inputs` are the channels with a usable value in the latest day. `needs` are sentences, and none when ready."""

    inputs: tuple[str, ...]
    history_hours: dict[str, float]
    needs: tuple[str, ...]


def history_hours(panel: Panel, origins: Origins, target: str) -> Floats:
    """How many hours hold a value, in the window that a `History` reads. An hourly reporter counts like any other."""
    step = panel.grid.step_minutes
    known = ~np.isnan(panel.windows(target, origins, window_steps(step)))
    slots = known.view(f"u{SLOT_STEPS[step]}")
    return np.asarray(np.count_nonzero(slots, axis=1) * (SLOT_STEPS[step] * step / 60), dtype=np.float32)


def readiness(
    spec: Spec, panel: Panel, learnt: tuple[str, ...] | None, say: Callable[..., str] = in_english
) -> list[Readiness]:
    """For each site of a fused panel, as of its last column. `learnt` is None while no model has been trained."""
    panel = health.clean(panel)
    rows = np.arange(len(panel.sites))
    origins = Origins(rows, np.full(len(rows), panel.length - 1))
    hours = {target: history_hours(panel, origins, target) for target in spec.targets}
    present = [name for name in CHANNELS if name in panel.values]
    had = {name: np.asarray(~np.isnan(panel.recent(name, panel.grid.steps_per_day)).all(axis=1)) for name in present}
    found = []
    for row in rows:
        own = {target: float(hours[target][row]) for target in spec.targets}
        found.append(Readiness(tuple(name for name in present if had[name][row]), own, _needs(spec, own, learnt, say)))
    return found


def _needs(
    spec: Spec, hours: dict[str, float], learnt: tuple[str, ...] | None, say: Callable[..., str]
) -> tuple[str, ...]:
    measured = {target: count for target, count in hours.items() if count}
    if not measured:
        return (
            say(
                "Usable readings of {pollutants}.",
                pollutants=say(" or ").join(CHANNELS[target].label for target in hours),
            ),
        )
    days = FEWEST_DAYS[spec.step_minutes]
    needs = (
        [say("A trained model, which takes at least {days} whole days of history.", days=days)]
        if learnt is None
        else []
    )
    for target, count in measured.items():
        label = CHANNELS[target].label
        if learnt is not None and target not in learnt:
            needs.append(
                say(
                    "A model trained on {pollutant}, which takes at least {days} whole days of it.",
                    pollutant=label,
                    days=days,
                )
            )
        if count < MIXER_WARM_UP_HOURS:
            needs.append(
                say(
                    "{hours} more hours of {pollutant} readings.",
                    hours=round(MIXER_WARM_UP_HOURS - count),
                    pollutant=label,
                )
            )
    return tuple(needs)
