"""From a command's options and the settings to the library's backtest."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import pyarrow as pa

from dustcast.settings.load import Settings
from dustcast_models.data.panel import Panel
from dustcast_models.errors import DustcastError
from dustcast_models.evaluation.backtest import Thresholds, backtest
from dustcast_models.forecasters import create_forecaster
from dustcast_models.forecasters.simple import Persistence, RecentPattern
from dustcast_models.modelling.accelerator import resolve_device
from dustcast_models.modelling.forecaster import Forecaster, Progress, Spec

# By step in minutes.
_DEFAULT_LEADS = {15: (360, 600), 60: (360, 600), 1440: (1440,)}
_LONGEST_LEAD = {15: 3 * 1440, 60: 7 * 1440, 1440: 30 * 1440}


def check_leads(text: str | None, settings: Settings) -> None:
    """As far as can be told before the readings show their step."""
    parse_leads(text, min(site.step_minutes for site in (settings.defaults, *settings.sites.values())))


def parse_leads(text: str | None, step_minutes: int) -> tuple[int, ...]:
    if text is None:
        return _DEFAULT_LEADS[step_minutes]
    if text == "all":
        return tuple(Spec(step_minutes).leads)
    try:
        leads = sorted({int(part) for part in text.split(",")})
    except ValueError:
        raise DustcastError(f"--leads takes minutes separated by commas, such as 360,600, and not {text!r}") from None
    for lead in leads:
        if lead % step_minutes or not 0 < lead <= _LONGEST_LEAD[step_minutes]:
            raise DustcastError(
                f"--leads: {lead} must be a multiple of the {step_minutes}-minute step, "
                f"from {step_minutes} to {_LONGEST_LEAD[step_minutes]}"
            )
    return tuple(leads)


def only_step(panels: Sequence[Panel]) -> int:
    steps = sorted({panel.grid.step_minutes for panel in panels})
    if len(steps) > 1:
        raise DustcastError(f"the sites have steps of {steps} minutes; choose one with --step")
    return steps[0]


def new_forecaster(settings: Settings, panels: Sequence[Panel], leads: Sequence[int] = (), seed: int = 0) -> Forecaster:
    """The model as the service would train it on the panels, its horizon lengthened if a lead needs it."""
    spec = settings.model.spec(only_step(panels), *(panel.values for panel in panels))
    horizon = max([spec.horizon_minutes, *leads])
    spec = replace(spec, horizon_minutes=horizon, seed=seed, options=settings.model.options)
    # To look for a GPU is to import torch, which takes seconds.
    simple = settings.model.name in (Persistence.name, RecentPattern.name)
    return create_forecaster(settings.model.name, spec, resolve_device("cpu" if simple else settings.device))


def thresholds_of(settings: Settings) -> Thresholds:
    return lambda site, target: float(settings.thresholds([site], [target])[0, 0])


def backtest_tables(
    settings: Settings,
    panels: Sequence[Panel],
    test_from: float,
    leads_text: str | None,
    seed: int,
    progress: Progress,
) -> Iterator[pa.Table]:
    """One model is fitted for each step among the panels."""
    leads = {step: parse_leads(leads_text, step) for step in sorted({panel.grid.step_minutes for panel in panels})}
    for step, wanted in leads.items():
        alike = [panel for panel in panels if panel.grid.step_minutes == step]
        model = new_forecaster(settings, alike, wanted, seed)
        for block in backtest(model, alike, test_from, thresholds_of(settings), progress):
            yield block.table(wanted)
