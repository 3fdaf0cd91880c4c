"""What the month's tables share."""

import math
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from dustcast.analysis.monthly.gather import Findings
from dustcast.core.words import say
from dustcast_models.data.channels import CHANNELS


def label(target: str) -> str:
    return say(CHANNELS[target].label)


def whole(value: float) -> int | None:
    return round(value) if math.isfinite(value) else None


def total(values: np.ndarray) -> int | None:
    """None if none is known."""
    return None if np.isnan(values).all() else round(float(np.nansum(values, dtype=np.float64)))


def average(values: np.ndarray) -> float | None:
    return None if np.isnan(values).all() else float(np.nanmean(values))


def counts(values: np.ndarray) -> list[int | None]:
    known = np.isfinite(values)
    return _cells(np.where(known, values, 0).round().astype(np.int64), known)


def amounts(values: np.ndarray) -> list[float | None]:
    return _cells(values.astype(np.float64).round(2), ~np.isnan(values))


def _cells(values: np.ndarray, known: np.ndarray) -> list[Any]:
    cells = values.astype(object)
    cells[~known] = None
    return list(cells)


def by_site(
    findings: Findings, columns: dict[str, Sequence[object]], order: Iterable[int]
) -> tuple[list[str], list[Sequence[object]]]:
    """The headers and the rows, after each site's name, and its id if any has a name."""
    named: dict[str, Sequence[object]] = {say("Site"): [findings.names.get(site, site) for site in findings.sites]}
    columns = named | ({say("Id"): findings.sites} if findings.names else {}) | columns
    rows = list(zip(*columns.values(), strict=True))
    return list(columns), [rows[row] for row in order]
