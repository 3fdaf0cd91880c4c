"""A user's own history as a scenario: moved in time, so that one of its dusty moments is now."""

from collections.abc import Iterable
from datetime import datetime
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from pydantic import BaseModel

from dustcast.buckets.history_panels import on_grid, panels_from_readings
from dustcast.core.clock import iso, utc
from dustcast.demo.scenario import Scenario
from dustcast.settings.devices import epoch_of
from dustcast.settings.load import Settings
from dustcast.settings.site import SiteSettings
from dustcast.settings.tables import Table, without_secrets
from dustcast_models import health
from dustcast_models.data.channels import CHANNELS, KINDS, Kind
from dustcast_models.data.grid import DAY
from dustcast_models.data.panel import LOOKBACK, Panel
from dustcast_models.data.readings import SCHEMAS, TIME, seconds
from dustcast_models.errors import DustcastError

# By step in minutes. More would only slow the start.
_HISTORY_DAYS = {15: 45, 60: 180, 1440: 1500}
_FAR_FUTURE = 200 * 365 * DAY


class Moment(NamedTuple):
    """A bucket's number, with the pollutant and the level that are furthest above their threshold in it."""

    bucket: int
    pollutant: str
    level: float
    share: float


def recorded(chunks: Iterable[tuple[Kind, pa.Table]], settings: Settings, step: int | None, now: float) -> Scenario:
    read = list(chunks)
    tables = {
        kind: pa.concat_tables([SCHEMAS[kind].empty_table(), *(t for k, t in read if k == kind)]) for kind in KINDS
    }
    times = {kind: seconds(table["time"]) for kind, table in tables.items()}
    settings = on_grid(settings, step, None)
    panel = max(panels_from_readings(settings, read), key=lambda panel: len(panel.sites))
    grid, moment = panel.grid, _dusty_moment(panel, settings, now)
    then = int(grid.end(moment.bucket))
    # The hour keeps daily rows in their own day across a change of clocks.
    shift = int(grid.end(grid.last_closed(now))) - then + (3600 if grid.step_seconds == DAY else 0)

    def readings(start: float, stop: float) -> dict[Kind, pa.Table]:
        chosen = {kind: (times[kind] >= start - shift) & (times[kind] < stop - shift) for kind in KINDS}
        return {kind: _moved(tables[kind].filter(chosen[kind]), shift) for kind in KINDS}

    config = _moved_settings(settings, shift)
    notes = (_lower_threshold(config, moment),) if moment.share <= 1 else ()
    banner = f"Demo: your files, played as if {utc(then):%Y-%m-%d %H:%M} UTC were the start. Nothing here is live."
    begins = now - _HISTORY_DAYS[grid.step_minutes] * DAY
    return Scenario(banner, config, readings, begins, int(times["air"].max()) + shift, notes)


def _moved_settings(settings: Settings, shift: int) -> Table:
    """As in a TOML file, with the dates of calibrations and exclusions moved as the data is."""

    def written(section: BaseModel) -> Table:
        return section.model_dump(mode="json", by_alias=True, exclude_unset=True, exclude_none=True)

    def moved(own: SiteSettings) -> Table:
        table = without_secrets(written(own), SiteSettings)
        for entry in (*table.get("calibration", ()), *table.get("exclusions", ())):
            for bound in entry.keys() & {"from", "to"}:
                then = epoch_of(datetime.fromisoformat(entry[bound]), own.grid.timezone)
                entry[bound] = iso(min(max(then + shift, 0), _FAR_FUTURE))
        return table

    sites = {site: moved(own) for site, own in settings.sites.items()}
    fleet = {"fleet": written(settings.fleet)} if settings.fleet else {}
    return {"defaults": moved(settings.defaults), "sites": sites, "model": written(settings.model)} | fleet


def _dusty_moment(panel: Panel, settings: Settings, now: float) -> Moment:
    """It has history before it and, if the data allows, the present time of day."""
    targets, cleaned = settings.model.targets_for(panel.values), health.clean(panel)
    levels = np.stack([cleaned.channel(target) for target in targets], axis=1)
    # The next bucket may close while the demo starts, so the dust should last for two.
    levels[..., :-1] = np.minimum(levels[..., :-1], np.nan_to_num(levels[..., 1:]))
    shares = np.nan_to_num(levels / settings.thresholds(panel.sites, targets)[..., None]).clip(0)
    worst = shares.max(axis=(0, 1))
    if not worst.any():
        raise DustcastError(f"the files have no usable value of {' or '.join(targets)} to play")
    earlier = np.cumsum(worst > 0)
    late = earlier >= min(0.6 * earlier[-1], 2 * LOOKBACK[panel.grid.step_minutes].targets)
    on_time = (panel.grid.end(panel.grid.last_closed(now)) - panel.ends) % DAY == 0
    dusty = late & (worst > 1)
    # Dust at many sites makes a better start than a great deal at one.
    merit = shares.max(axis=1).clip(max=3).sum(axis=0) if dusty.any() else worst
    candidates = next(mask for mask in (dusty & on_time, dusty, late) if mask.any())
    column = int(np.where(candidates, merit, -1).argmax())
    row, target = np.unravel_index(shares[..., column].argmax(), shares.shape[:2])
    return Moment(panel.first + column, targets[target], float(levels[row, target, column]), float(worst[column]))


def _lower_threshold(config: Table, moment: Moment) -> str:
    lowered, channel = float(f"{0.8 * moment.level:.2g}"), CHANNELS[moment.pollutant]
    for table in (config.setdefault("defaults", {}), *config.get("sites", {}).values()):
        table.setdefault("fixed_threshold", {})[moment.pollutant] = lowered
    return (
        "The later part of these files never stays above its thresholds. So that there is an alert to see, "
        f"the demo's threshold for {channel.label} is {lowered:g} {channel.unit}."
    )


def _moved(table: pa.Table, shift: int) -> pa.Table:
    moved = table["time"].to_numpy() + np.timedelta64(shift, "s")
    return table.set_column(table.column_names.index("time"), "time", pa.array(moved).cast(TIME))
