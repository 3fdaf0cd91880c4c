"""Calibrations and exclusions. They act on buckets as these are read, so stored values never change."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from dustcast.settings.devices import Calibration, Exclusion, epoch_of
from dustcast.settings.edits import Corrections
from dustcast.settings.load import Settings
from dustcast.settings.site import SiteSettings
from dustcast_models.data.arrays import Floats, Ints
from dustcast_models.data.channels import CHANNELS
from dustcast_models.data.grid import Grid
from dustcast_models.data.panel import Panel
from dustcast_models.data.reading_flags import PARTICLES, Mark
from dustcast_models.data.readings import floats, from_floats, seconds


class _Corrections(NamedTuple):
    calibration: tuple[Calibration, ...]
    exclusions: tuple[Exclusion, ...]
    grid: Grid

    @property
    def columns(self) -> set[str]:
        excluded = {name for exclusion in self.exclusions for name in (*exclusion.channels, "marks")}
        return excluded | {line.channel for line in self.calibration}

    def apply(self, name: str, measured: Floats, ends: Ints) -> Floats:
        """`ends` goes with the last axis."""
        starts, zone = self.grid.start(self.grid.index(ends - 1)), self.grid.timezone
        lines = [line for line in self.calibration if line.channel == name]
        values = measured
        for since, line in sorted(
            ((epoch_of(line.start, zone) if line.start else 0, line) for line in lines), key=lambda pair: pair[0]
        ):
            values = np.where(starts >= since, _calibrated(measured, line), values)
        for exclusion in self.exclusions:
            start, end = exclusion.span(zone)
            inside = (ends > start) & (starts < end)
            if name in exclusion.channels:
                values = np.where(inside, np.nan, values)
            elif name == "marks":
                # A fault in what was excluded must not go on raising alerts.
                bits = sum(mark.bit(each) for mark in Mark for each in PARTICLES if each in exclusion.channels)
                values = np.where(inside, values - (np.nan_to_num(values).astype(np.int32) & bits), values)
        return values.astype(np.float32)


def correct_panel(settings: Settings, panel: Panel) -> Panel:
    changed: dict[str, Floats] = {}
    for corrections, rows in _groups(settings, panel.sites):
        for name in corrections.columns & panel.values.keys():
            if name not in changed:
                changed[name] = panel.values[name].copy()
            ends = panel.ends[panel.length - changed[name].shape[1] :]
            changed[name][rows] = corrections.apply(name, changed[name][rows], ends)
    return replace(panel, values={**panel.values, **changed}) if changed else panel


def correct_buckets(settings: Settings, buckets: pa.Table) -> pa.Table:
    coded = buckets["site"].combine_chunks().dictionary_encode()
    if not (groups := _groups(settings, coded.dictionary.to_pylist())):
        return buckets
    codes, ends = coded.indices.to_numpy(), seconds(buckets["end"])
    rows_of = np.split(np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes)))
    changed: dict[str, Floats] = {}
    for corrections, members in groups:
        rows = np.concatenate([rows_of[member] for member in members])
        for name in corrections.columns:
            if name not in changed:
                changed[name] = floats(buckets[name]).copy()
            changed[name][rows] = corrections.apply(name, changed[name][rows], ends[rows])
    columns = [from_floats(changed[name]) if name in changed else buckets[name] for name in buckets.column_names]
    return pa.table(columns, schema=buckets.schema)


def own_corrections(source: SiteSettings, target: SiteSettings, defaults: SiteSettings) -> Corrections:
    """Those that a site's readings would lose if they became the target's."""

    def lines(own: SiteSettings, channel: str) -> list[Calibration]:
        return [line for line in own.calibration if line.channel == channel]

    differing = {name for name in CHANNELS if lines(source, name) not in (lines(target, name), lines(defaults, name))}
    return Corrections(
        calibration=tuple(line for line in source.calibration if line.channel in differing),
        exclusions=tuple(each for each in source.exclusions if each not in target.exclusions),
        grid=source.grid,
    )


def with_corrections_made(table: pa.Table, own: Corrections, target: SiteSettings) -> pa.Table:
    """Readings or buckets with the values that, as the target's, read as they did with their own corrections."""
    ends = (
        seconds(table["end"]) if "end" in table.column_names else own.grid.end(own.grid.index(seconds(table["time"])))
    )
    calibrated = {line.channel for line in own.calibration}
    inverse = tuple(
        line.model_copy(update={"scale": 1 / line.scale, "offset": -line.offset / line.scale})
        for line in target.calibration
        if line.channel in calibrated
    )
    for corrections in (
        _Corrections(own.calibration, own.exclusions, own.grid),
        _Corrections(inverse, (), target.grid),
    ):
        for name in corrections.columns.intersection(table.column_names):
            corrected = from_floats(corrections.apply(name, floats(table[name]), ends))
            table = table.set_column(table.column_names.index(name), name, corrected)
    if not own.exclusions:
        return table
    return table.filter(np.any([~np.isnan(floats(table[name])) for name in CHANNELS if name in table.column_names], 0))


def _groups(settings: Settings, sites: Sequence[str]) -> list[tuple[_Corrections, Ints]]:
    grouped = settings.alike(sites).rows_by(lambda own: _Corrections(own.calibration, own.exclusions, own.grid))
    return [(own, rows) for own, rows in grouped.items() if own.calibration or own.exclusions]


def _calibrated(values: Floats, line: Calibration) -> Floats:
    channel, shifted = CHANNELS[line.channel], values * np.float32(line.scale) + np.float32(line.offset)
    if channel.averaging == "direction":
        return np.mod(shifted, 360)
    # A bucket's sum may pass the limit of one reading.
    return shifted if channel.averaging == "sum" else np.clip(shifted, channel.low, channel.high)
