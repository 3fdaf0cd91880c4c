"""Chooses a site's passes: those of the coming day that cover the most dust, less a cost for each trip."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from dustcast.planning.need import QUARTER_SECONDS
from dustcast.planning.signals import Signal
from dustcast.settings.site import SiteSettings
from dustcast_models.data.grid import DAY

# A pass may come at the soonest time, or any number of quarter-hours later. Those times are its slots.
_SLOTS = DAY // QUARTER_SECONDS
# A later pass counts for less: its dust is less certain, and it holds on to its share of the daily limit for longer.
_DISCOUNT = np.exp(-np.arange(_SLOTS) * QUARTER_SECONDS / (16 * 3600))
# A site that is often dusty could use more passes than its daily limit allows. So a pass must also cover this share
# of what one at a random time would have covered there lately.
_USUAL_SHARE = 0.75
# What covering regional haze counts for, beside the site's own dust. A truck can do little about it.
_REGIONAL_WEIGHT = 0.25


class Wish(NamedTuple):
    """A pass worth making. `value` ranks it when trucks are scarce."""

    at: float
    value: float


def least_value(rules: SiteSettings) -> float:
    return rules.min_pass_value


def choose_passes(
    signal: Signal,
    rules: SiteSettings,
    soonest: float,
    booked: Sequence[float],
    allowed: Callable[[float], bool] | None = None,
) -> list[Wish]:
    """In order, as far as the forecast reaches. `booked` are the sorted times of passes that are made or certain."""
    wet = math.ceil(60 * rules.wet_minutes / QUARTER_SECONDS)
    offsets = [(time - soonest) / QUARTER_SECONDS for time in booked]
    values = rules.priority * _covered(signal, soonest, offsets, wet)
    usual = rules.priority * signal.need.usual_excess * rules.wet_minutes / 60
    gains = (values - rules.min_pass_value - _USUAL_SHARE * usual) * _DISCOUNT
    if gains.max() <= 0:
        return []
    rest = 60 * rules.min_interval_minutes / QUARTER_SECONDS
    for offset in offsets:
        gains[_between(offset - rest, offset + rest)] = 0
    if allowed:
        for slot in np.flatnonzero(gains > 0).tolist():
            gains[slot] *= allowed(soonest + slot * QUARTER_SECONDS)
    # A daily forecast says nothing of the hour, so such a site's passes are spread over the day.
    gap = max(wet, math.ceil(rest), _SLOTS // rules.daily_limit if signal.step >= DAY else 0)
    slots = _best_slots(gains, _room(offsets, rules.daily_limit), gap)
    share = 1 if signal.local_share is None else signal.local_share
    weight = _REGIONAL_WEIGHT + (1 - _REGIONAL_WEIGHT) * share
    foreseen = [slot for slot in slots if slot < len(signal.need.quarters)]
    return [Wish(soonest + slot * QUARTER_SECONDS, weight * float(values[slot])) for slot in foreseen]


def _covered(signal: Signal, soonest: float, booked: Sequence[float], wet: int) -> np.ndarray:
    """For each slot, the need that a pass would meet and no booked one does. Beyond the forecast, its least goes on."""
    need = np.full(1 + _SLOTS + wet, signal.need.quarters.min(), dtype=np.float64)
    known = signal.need.quarters[max(round((soonest - signal.end) / QUARTER_SECONDS), 0) :][: len(need) - 1]
    need[1 : 1 + len(known)] = known
    for slot in map(round, booked):
        need[_between(slot, slot + wet + 1)] = 0
    total = need.cumsum()
    return np.asarray(total[wet : wet + _SLOTS] - total[:_SLOTS])


def _room(booked: Sequence[float], limit: int) -> np.ndarray:
    """For each slot, how many more passes the fullest 24 hours around it can take."""
    room = np.full(_SLOTS, limit)
    for count in range(1, min(len(booked), limit) + 1):
        for first, last in zip(booked, booked[count - 1 :], strict=False):
            if last - first < _SLOTS:
                room[_between(last - _SLOTS, first + _SLOTS)] = limit - count
    return room


def _best_slots(gains: np.ndarray, room: np.ndarray, gap: int) -> list[int]:
    """The slots with the most gain in all that are `gap` apart, where the nth needs room for n. A dynamic programme."""
    best_from = np.zeros(_SLOTS + gap)
    totals = []
    for number in range(min(room.max(), math.ceil(_SLOTS / gap)), 0, -1):
        totals.append((gains + best_from[gap:]) * ((gains > 0) & (room >= number)))
        best_from[:_SLOTS] = np.maximum.accumulate(totals[-1][::-1])[::-1]
    slots, start = [], 0
    while totals and start < _SLOTS:
        total = totals.pop()
        slot = start + int(total[start:].argmax())
        if total[slot] <= 0:
            break
        slots.append(slot)
        start = slot + gap
    return slots


def _between(low: float, high: float) -> slice:
    """The slots strictly between two."""
    return slice(max(math.floor(low) + 1, 0), max(math.ceil(high), 0))
