"""From the options of `dustcast compare` to the library's comparison."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from dustcast.analysis.backtest import check_leads, new_forecaster, only_step, parse_leads, thresholds_of
from dustcast.settings.load import Settings
from dustcast_models.data.channels import POLLUTANTS
from dustcast_models.data.panel import Panel
from dustcast_models.errors import DustcastError
from dustcast_models.evaluation.comparison import Comparison, compare
from dustcast_models.evaluation.trial import measured_times
from dustcast_models.forecasters import FORECASTERS, forecaster_class
from dustcast_models.modelling.forecaster import Progress

_TRAINING_SHARE = 0.8


@dataclass(frozen=True)
class Request:
    """`unavailable` says why each model that `all` stands for, but that is not installed, takes no part."""

    settings: Settings
    names: list[str]
    unavailable: dict[str, str]
    test_from: float | None
    leads: str | None

    @classmethod
    def checked(
        cls, settings: Settings, models: Sequence[str], targets: str | None, test_from: float | None, leads: str | None
    ) -> Self:
        """Finds mistakes in the options before any slow work."""
        if targets is not None:
            if not (wanted := _listed([targets])) or set(wanted) - set(POLLUTANTS):
                raise DustcastError(f"--targets takes any of {','.join(POLLUTANTS)}, and not {targets!r}")
            model = settings.model.model_copy(update={"targets": tuple(wanted), "optional_targets": ()})
            settings = settings.model_copy(update={"model": model})
        check_leads(leads, settings)
        named = _listed(models) or _listed([settings.model.name, "recent-pattern"])
        names, unavailable = [], {}
        for name in FORECASTERS if named == ["all"] else named:
            try:
                forecaster_class(name)
            except DustcastError as error:
                if name in named:
                    raise
                unavailable[name] = str(error)
            else:
                names.append(name)
        return cls(settings, names, unavailable, test_from, leads)

    def run(
        self, panels: Sequence[Panel], most_origins: int, seed: int, progress: Progress
    ) -> tuple[Comparison, tuple[int, ...]]:
        """The comparison, and the leads to rank on."""
        settings, leads = self.settings, parse_leads(self.leads, only_step(panels))
        models = [new_forecaster(settings.with_model(name), panels, leads, seed) for name in self.names]
        start = self.test_from
        if start is None:
            start = float(np.quantile(measured_times(panels, models[0].spec.targets), _TRAINING_SHARE))
        comparison = compare(models, panels, start, thresholds_of(settings), most_origins, progress)
        comparison.failures.update(self.unavailable)
        return comparison, leads


def output_paths(out: Path) -> tuple[Path, Path, Path]:
    """The report, the CSV and the sites' CSV. A name that ends in neither .html nor .csv is taken for a folder."""
    stem = out if out.suffix.lower() in (".html", ".csv") else out / "compare.html"
    try:
        stem.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise DustcastError(f"cannot write in {stem.parent}: {error.strerror}") from None
    return stem.with_suffix(".html"), stem.with_suffix(".csv"), stem.with_suffix(".sites.csv")


def _listed(texts: Sequence[str]) -> list[str]:
    return list(dict.fromkeys(name.strip() for text in texts for name in text.split(",") if name.strip()))
