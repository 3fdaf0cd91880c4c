"""A swarm search over the options of any forecaster that declares a `search_space`."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np

from dustcast_models.data.grid import DAY
from dustcast_models.data.panel import Panel
from dustcast_models.errors import DustcastError
from dustcast_models.forecasters import forecaster_class
from dustcast_models.modelling.forecaster import Progress, Spec, no_progress
from dustcast_models.modelling.samples import select_samples
from dustcast_models.modelling.search_space import Space
from dustcast_models.search.journal import Journal
from dustcast_models.search.swarm import Found, Search, minimise

_MOST_SAMPLES = 10_000


def tune(
    name: str,
    spec: Spec,
    panels: Sequence[Panel],
    search: Search,
    journals: Path | None = None,
    progress: Progress = no_progress,
    device: str = "cpu",
) -> tuple[Spec, Found]:
    """The spec with the best options found; those that it already sets are kept. Panels are fused and cleaned.

    A trial trains on the earlier four fifths and scores the rest: the mean squared error of `expected` as a share of
    the variance, averaged over targets. With a `journals` folder, the same search on the same history resumes.
    """
    model_class = forecaster_class(name)
    declared: Space = getattr(model_class, "search_space", {})
    space = {option: range_ for option, range_ in declared.items() if option not in spec.options}
    if not space:
        reason = "every option that it can search is already set" if declared else "it declares no search space"
        raise DustcastError(f"There is nothing to search for {name}: {reason}.")
    # Whole days only, so that readings that arrive during an interruption do not make it a different search.
    panels = [panel.before(panel.ends[-1] // DAY * DAY) for panel in panels if panel.length]
    samples = select_samples(panels, spec, _MOST_SAMPLES)
    held = samples.subset(samples.split()[1])
    earlier = [part for panel in panels if (part := panel.before(held.times.min())).length]
    # Raises, with its reason, if the earlier part alone is too short to train on.
    select_samples(earlier, spec, 1)
    truth = np.ma.masked_invalid(held.truth)
    no_thresholds = np.full((1, len(spec.targets)), np.inf, dtype=np.float32)

    def error(options: dict[str, float]) -> float:
        model = model_class(replace(spec, options={**spec.options, **options}), device)
        model.fit(earlier)
        expected = held.gather(
            lambda panel, at: model.predict(panel, at, no_thresholds.repeat(len(at.rows), 0)).expected
        )
        shares = (np.ma.masked_invalid(expected - truth) ** 2).mean(axis=(0, 2)) / truth.var(axis=(0, 2))
        return float(np.ma.filled(shares.mean(), np.nan))

    journal = Journal(journals / f"{name}-{_fingerprint(spec, panels)}.json" if journals else None)
    found = minimise(error, space, search, progress, journal)
    return replace(spec, options={**spec.options, **found.options}), found


def _fingerprint(spec: Spec, panels: Sequence[Panel]) -> str:
    """Scores are comparable only for one spec and one history."""
    layout = [(panel.sites, asdict(panel.grid), panel.first, sorted(panel.values)) for panel in panels]
    digest = hashlib.sha256(json.dumps([asdict(spec), layout], sort_keys=True).encode())
    for panel in panels:
        for name in sorted(panel.values):
            digest.update(panel.values[name].tobytes())
    return digest.hexdigest()[:16]
