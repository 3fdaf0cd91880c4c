"""Gives a site the traffic or weather that was measured under other ids."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from dustcast_models.data.arrays import Floats
from dustcast_models.data.channels import CHANNELS, FIELDS, WEATHER
from dustcast_models.data.panel import Panel
from dustcast_models.data.smoothing import average

TRAFFIC_COLUMNS = (*FIELDS["traffic"], "traffic_count", "lanes")
WEATHER_COLUMNS = WEATHER


def fuse(panel: Panel, columns: Sequence[str], feeds: Mapping[str, Sequence[str]], sources: Sequence[Panel]) -> Panel:
    """Replaces `columns`, for each site in `feeds`, with the combination of the sites that feed it.

    A source may have another step. Its bucket counts in the one where it ends, so nothing is known too early.
    """
    fed = np.array([row for row, site in enumerate(panel.sites) if site in feeds], dtype=np.int64)
    if not len(fed):
        return panel
    parts: dict[str, list[Floats]] = defaultdict(list)
    positions, indices = [], []
    names = [name for name in columns if any(name in source.values for source in sources)]
    for source in sources:
        rows = {site: row for row, site in enumerate(source.sites)}
        links = [(at, rows[feed]) for at, row in enumerate(fed) for feed in feeds[panel.sites[row]] if feed in rows]
        steps = max((source.values[name].shape[1] for name in names if name in source.values), default=0)
        if not links or not steps:
            continue
        targets, feeders = np.array(sorted(set(links))).T
        landing = panel.grid.index(source.ends[-steps:] - 1) - panel.first
        inside = (landing >= 0) & (landing < panel.length)
        positions.append(np.repeat(targets, inside.sum()))
        indices.append(np.tile(landing[inside], len(targets)))
        for name in names:
            parts[name].append(source.recent(name, steps)[feeders][:, inside].ravel())
    landed = np.concatenate([np.empty(0, np.int64), *indices])
    width = panel.length - int(landed.min(initial=panel.length))
    group = np.concatenate([np.empty(0, np.int64), *positions]) * width + landed - (panel.length - width)
    stacked = {name: np.concatenate(arrays) for name, arrays in parts.items()}
    combined = average({name: stacked[name] for name in stacked if name in CHANNELS}, group, len(fed) * width)
    for tally in stacked.keys() - CHANNELS.keys():
        total = np.bincount(group, np.nan_to_num(stacked[tally]), len(fed) * width)
        combined[tally] = np.where(total > 0, total, np.nan)

    values = dict(panel.values)
    for name in combined.keys() | (values.keys() & set(columns)):
        own = values[name].shape[1] if name in values else 0
        values[name] = panel.recent(name, max(own, width)).copy()
        values[name][fed] = np.nan
        if name in combined and width:
            values[name][fed, -width:] = combined[name].reshape(len(fed), width)
    return replace(panel, values=values)
