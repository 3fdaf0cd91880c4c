"""Settings to try, as given on the command line, and how to write the chosen ones down."""

import itertools
import math
from collections.abc import Mapping, Sequence
from typing import Any

from pydantic import ValidationError

from dustcast.settings.dispatch import DispatchRules
from dustcast.settings.model import ModelSettings
from dustcast.settings.site import SiteSettings
from dustcast_models.data.channels import POLLUTANTS
from dustcast_models.errors import DustcastError

PENALTY = "under_penalty"
MOST_TRIALS = 200

_ALIASES = {"n": "dynamic_n", "k": "dynamic_k", "floor": "dynamic_floor", "lambda": PENALTY, "λ": PENALTY}
_NUMERIC = [name for name, field in DispatchRules.model_fields.items() if type(field.default) in (int, float)]

Trial = Mapping[str, Any]
"""Values by setting. A pollutant's name stands for its fixed threshold."""


def parse_sweeps(texts: Sequence[str]) -> list[Trial]:
    """Every combination of `NAME=1,2,3` arguments."""
    axes: dict[str, list[float]] = {}
    for text in texts:
        given, _, listed = text.partition("=")
        name = _ALIASES.get(given.strip(), given.strip())
        if name not in (PENALTY, *POLLUTANTS, *_NUMERIC):
            names = ", ".join(["n", "k", "lambda", "floor", *POLLUTANTS, *_NUMERIC])
            raise DustcastError(f"cannot sweep {given!r}; choose from {names}")
        try:
            values = [float(value) for value in listed.split(",")]
        except ValueError:
            raise DustcastError(f"--sweep {text!r} needs a list of numbers, as in n=4,8,16") from None
        for value in values:
            _check(name, value)
        axes[name] = list(dict.fromkeys([*axes.get(name, []), *values]))
    if (count := math.prod(map(len, axes.values()))) > MOST_TRIALS:
        raise DustcastError(f"the sweep has {count:,} combinations and the limit is {MOST_TRIALS}; try fewer values")
    return [dict(zip(axes, values, strict=True)) for values in itertools.product(*axes.values())] if axes else []


def apply_trial(rules: SiteSettings, trial: Trial) -> SiteSettings:
    thresholds = dict(rules.fixed_threshold) | {name: value for name, value in trial.items() if name in POLLUTANTS}
    changes = {name: value for name, value in trial.items() if name in DispatchRules.model_fields}
    changes["fixed_threshold"] = thresholds
    checked = DispatchRules.model_validate(changes)
    return rules.model_copy(update={name: getattr(checked, name) for name in changes})


def as_toml(trial: Trial) -> str:
    lines = [f"{name} = {value:g}" for name, value in trial.items() if name in _NUMERIC]
    if thresholds := [f"{name} = {value:g}" for name, value in trial.items() if name in POLLUTANTS]:
        lines.append(f"fixed_threshold = {{ {', '.join(thresholds)} }}")
    tables = ["\n".join(["[defaults]", *lines])] if lines else []
    if PENALTY in trial:
        tables.append(f"[model]\n{PENALTY} = {trial[PENALTY]:g}")
    return "\n\n".join(tables)


def _check(name: str, value: float) -> None:
    try:
        if name == PENALTY:
            ModelSettings(under_penalty=value)
        else:
            apply_trial(SiteSettings(), {name: value})
    except ValidationError as error:
        raise DustcastError(f"cannot sweep {name} to {value:g}: {error.errors()[0]['msg'].lower()}") from None
