"""What a month's readings add up to, for many sites at once."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Self

import numpy as np

from dustcast.analysis.monthly.month import Month
from dustcast.analysis.monthly.standards import Standard
from dustcast_models.data.arrays import Bools, Floats
from dustcast_models.data.panel import Panel


@dataclass(frozen=True)
class Air:
    """Sites are the first axis, and targets the second. Faulty values are left out, and NaN means unknown."""

    complete: Floats  # the share of the month's hours with a sound value
    faulty: Floats  # and with only faulty ones
    mean: Floats
    valid_days: Floats
    days_over: Floats
    hours_over: Floats
    hours_over_threshold: Floats
    daily_means: Floats  # [sites, targets, days], of valid days
    daily_over: Bools

    @classmethod
    def joined(cls, parts: Sequence[Self], rows: Sequence[int]) -> Self:
        """The chosen rows of the parts, put end to end."""
        return cls(*(np.concatenate([getattr(part, each.name) for part in parts])[rows] for each in fields(cls)))


def air_of(
    measured: Panel, cleaned: Panel, month: Month, targets: Sequence[str], standard: Standard, thresholds: Floats
) -> Air:
    """`thresholds` is [sites, targets]. The panels may cover any part of the month, or reach beyond it."""
    slots, shape = _Slots(measured, month), thresholds.shape
    limits = standard.limits_of(thresholds, targets)
    mean, hours_over, hours_over_threshold = (np.full(shape, np.nan, np.float32) for _ in range(3))
    daily = np.full((*shape, len(month.days)), np.nan, np.float32)
    sound, reported = (np.zeros((shape[0], len(slots.days)), bool) for _ in range(2))
    for number, target in enumerate(targets):
        if target not in measured.values:
            continue
        values = slots.inside(cleaned, target)
        known = ~np.isnan(values)
        counts = slots.total(known)
        divisors, present = np.maximum(counts, 1), counts > 0
        means = slots.total(np.where(known, values, np.float32(0))) / divisors
        sound |= present
        faultless = cleaned.values[target] is measured.values[target]
        reported |= present if faultless else slots.total(~np.isnan(slots.inside(measured, target))) > 0
        mean[:, number] = _ratio(means.sum(axis=1), present.sum(axis=1))
        in_day = present.astype(np.float32) @ slots.days
        daily[:, number] = _ratio(means @ slots.days, in_day * (in_day * slots.hours >= standard.hours_in_valid_day))
        if slots.hours == 1:
            hours_over[:, number] = _over(means, limits[:, number, None], standard).sum(axis=1)
        shares = slots.total(values > thresholds[:, number, None]) / divisors
        hours_over_threshold[:, number] = shares.sum(axis=1) * slots.hours
    valid_days, daily_over = (~np.isnan(daily)).sum(axis=2), _over(daily, limits[..., None], standard)
    judged, complete = np.isfinite(limits + mean), sound.sum(axis=1) / max(slots.count, 1)
    return Air(
        complete=complete,
        faulty=reported.sum(axis=1) / max(slots.count, 1) - complete,
        mean=mean,
        valid_days=valid_days,
        days_over=np.where(judged & (valid_days > 0), daily_over.sum(axis=2), np.nan),
        hours_over=np.where(judged, hours_over, np.nan),
        hours_over_threshold=np.where(np.isfinite(thresholds + mean), hours_over_threshold, np.nan),
        daily_means=daily,
        daily_over=daily_over,
    )


class _Slots:
    """The month's hours, or a daily site's days. So counted, sites with different steps compare fairly.

    `count` is of them all. The arrays have only those that the panel reaches, and `days` says which day each is in.
    """

    def __init__(self, panel: Panel, month: Month) -> None:
        grid, step = panel.grid, panel.grid.step_seconds
        self.hours, self._buckets = max(step // 3600, 1), max(3600 // step, 1)
        # By its middle, since a site's day need not be that of the month's zone.
        numbers = np.arange(int(grid.index(month.start)) - 1, int(grid.index(month.end)) + 2)
        middles = grid.end(numbers) - step // 2
        first, stop = np.searchsorted(middles, [month.start, month.end])
        self.count = (stop - first) // self._buckets
        starts = first + self._buckets * np.arange(self.count)
        starts = starts[(numbers[starts] + self._buckets > panel.first) & (numbers[starts] < panel.span.stop)]
        self._first = int(numbers[starts[0]]) - panel.first if len(starts) else 0
        self.days = np.eye(len(month.days), dtype=np.float32)[month.day_of(middles[starts])]

    def inside(self, panel: Panel, channel: str) -> Floats:
        width, before = len(self.days) * self._buckets, max(-self._first, 0)
        held = panel.channel(channel)[:, self._first + before : self._first + width]
        return np.pad(held, ((0, 0), (before, width - before - held.shape[1])), constant_values=np.nan)

    def total(self, terms: Floats | Bools) -> Floats:
        summed = terms[:, :: self._buckets].astype(np.float32)
        for offset in range(1, self._buckets):
            summed += terms[:, offset :: self._buckets]
        return summed


def _over(means: np.ndarray, limits: Floats, standard: Standard) -> Bools:
    """National limits are for means that are rounded to whole numbers."""
    return (means if standard.limits is None else np.round(means)) > limits


def _ratio(sums: np.ndarray, counts: np.ndarray) -> np.ndarray:
    return np.where(counts > 0, sums / np.maximum(counts, 1), np.nan)
