"""Rename, retire or delete a site, put it under maintenance, or exclude its channels for a period.

Each edit is stored before it is carried out, so `finish_edits` can complete one whose process was killed.
"""

import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial

import numpy as np

from dustcast.buckets.corrections import own_corrections
from dustcast.buckets.panels import site_panel
from dustcast.core.errors import Conflict, Invalid, NotFound
from dustcast.core.identity import BadValue, site_id
from dustcast.core.words import say
from dustcast.operations.cycle import decide_again
from dustcast.operations.runtime import Runtime
from dustcast.operations.sites.lookup import exists, require_place, require_site
from dustcast.operations.sites.moving import end_alerts, holding_data, move
from dustcast.planning.alert import Alert
from dustcast.planning.history import READINGS_EXCLUDED, SITE_RETIRED
from dustcast.settings.devices import Exclusion
from dustcast.settings.edits import EditKind, Edits, SiteEdit
from dustcast.settings.load import Settings
from dustcast.settings.site import SiteSettings
from dustcast.store.db import shard_of
from dustcast.store.leases import BusyError
from dustcast.store.site_edits import LEASE
from dustcast.store.skill import KEPT_DAYS
from dustcast_models.data.channels import CHANNELS, POLLUTANTS
from dustcast_models.data.grid import DAY
from dustcast_models.data.panel import LOOKBACK

log = logging.getLogger(__name__)

_FEED_OF = {"traffic": "traffic_from", "weather": "weather_from"}


def rename(runtime: Runtime, old: str, new: str, by: str, *, merge: bool = False) -> None:
    """The old id stays as an alias, so devices that still send it lose nothing."""
    with editing(runtime, by) as edits:
        if edits.renamed.get(old) == new:
            return
        old = require_site(runtime, old)
        if (new := _checked(new)) == old:
            raise Invalid("the new id is the same as the old")
        if (owner := edits.renamed.get(new, old)) != old:
            raise Conflict(f"{new!r} is the old id of {owner!r}, whose devices may still send it; release it first")
        if (owner := runtime.settings.aliases().get(new, old)) != old:
            raise Conflict(f"{new!r} is an alias of {owner!r} in the configuration; take it out there first")
        merging = new not in edits.renamed and exists(runtime, new)
        if merging and not merge:
            raise Conflict(f"there is already a site {new!r}; ask to merge the two, which cannot be undone")
        if (step := edits.steps.pop(old, None)) and not merging:
            edits.steps[new] = step
        moved = edits.sites.pop(old, SiteEdit())
        if merging:
            _note_merge(runtime.settings, edits, old, new)
        else:
            # Settings may have been stored for the new id before it had any readings.
            moved.settings |= edits.of(new).settings
            edits.sites[new] = moved
            edits.merged.pop(new, None)
        others = {name: new if to == old else to for name, to in edits.renamed.items() if name != new}
        edits.renamed = others | {old: new}
        store_edits(runtime, edits)
        move(runtime, old, new, by)
        # Tells every process to count the sites again.
        store_edits(runtime, edits)
    decide_again(runtime, new)


def release(runtime: Runtime, name: str, by: str) -> None:
    """Frees the old id of a renamed site for use by another."""
    with editing(runtime, by) as edits:
        if (new := edits.renamed.pop(name, None)) is None:
            raise NotFound("no site was renamed from that id")
        tables = runtime.current.configured.sites
        if edits.merged.pop(name, None) is None and name in tables and new not in tables:
            raise Conflict(f"{new!r} would lose its settings; first give it the table of {name!r} in the file")
        store_edits(runtime, edits)


def delete(runtime: Runtime, site: str, by: str) -> None:
    """Removes every record for good. A device that goes on sending creates the site anew."""
    with editing(runtime, by, finishing=site) as edits:
        only_refused = runtime.rejections.of(_checked(site), runtime.clock())
        if site not in edits.deleting and site not in edits.sites and not only_refused:
            site = require_site(runtime, site)
        edits.deleting.add(site)
        store_edits(runtime, edits)
        _finish(runtime, edits, by)
    decide_again(runtime, site)


def set_retired(runtime: Runtime, site: str, retired: bool, by: str) -> None:
    with editing(runtime, by) as edits:
        site = require_site(runtime, site)
        limit = runtime.settings.limits.sites
        if not retired and edits.of(site).retired and len(runtime.roster.all()) >= limit:
            raise Conflict(f"there are already {limit:,} sites, which is the limit (limits.sites)")
        edits.of(site).retired = retired
        store_edits(runtime, edits)
        if retired:
            _stand_down(runtime, site, by, SITE_RETIRED)
    decide_again(runtime, site)


def set_maintenance(runtime: Runtime, site: str, maintenance: bool, by: str, seen: int | None = None) -> None:
    with editing(runtime, by) as edits:
        site = require_place(runtime, site)
        check_unedited(edits, site, ("maintenance_started", "maintenance_ended"), seen)
        if maintenance != runtime.settings.site(site).maintenance:
            edits.note(runtime.clock(), by, "maintenance_started" if maintenance else "maintenance_ended", site)
        edit = edits.of(site)
        # Only a difference from the configuration is kept, so that a later edit of the file is not ignored.
        edit.maintenance = None
        if edits.over(runtime.current.configured).site(site).maintenance != maintenance:
            edit.maintenance = maintenance
        store_edits(runtime, edits)
    decide_again(runtime, site)


def exclude(runtime: Runtime, site: str, exclusion: Exclusion, by: str) -> int:
    """Returns the exclusion's number. The readings stay, so `include` undoes it."""
    with editing(runtime, by) as edits:
        site = require_site(runtime, site)
        own = runtime.settings.site(site)
        _check_exclusion(site, own, exclusion)
        number = _add(edits.of(site), exclusion)
        store_edits(runtime, edits)
        if set(exclusion.channels).intersection(POLLUTANTS):
            _withdraw(runtime, site, exclusion, by)
    decide_again(runtime, site)
    return number


def include(runtime: Runtime, site: str, number: int, by: str) -> None:
    with editing(runtime, by) as edits:
        if edits.of(site).exclusions.pop(number, None) is None:
            raise NotFound("the site has no exclusion with that number")
        store_edits(runtime, edits)
    decide_again(runtime, site)


def finish_edits(runtime: Runtime) -> None:
    """Completes what was cut short, and moves readings that a process stored before it learned of a rename."""
    edits = runtime.site_edits.current()
    if edits.deleting or holding_data(runtime, edits.renamed) or _still_standing(runtime, edits):
        with suppress(BusyError), runtime.leases.hold(LEASE, wait=0):
            runtime.current.reload()
            _finish(runtime, runtime.site_edits.load(), "dustcast")


@contextmanager
def editing(runtime: Runtime, by: str, finishing: str | None = None) -> Iterator[Edits]:
    with runtime.leases.hold(LEASE):
        runtime.current.reload()
        edits = runtime.site_edits.load()
        if finishing not in edits.deleting:
            _finish(runtime, edits, by)
        yield edits


def check_unedited(edits: Edits, name: str, changes: tuple[EditKind, ...], seen: int | None) -> None:
    """`seen` is the `revision` of the edits that a page showed. Nobody may have made one of these changes since."""
    for entry in reversed(edits.log):
        if seen is not None and entry.revision > seen and entry.name == name and entry.change in changes:
            refusal = say("{name} has changed it since it was shown", name=entry.by)
            raise Conflict(refusal, last_change=entry.model_dump(mode="json"))


def _note_merge(settings: Settings, edits: Edits, old: str, new: str) -> None:
    """The target keeps its own settings and state, and the source's corrections go into the rows that move."""
    source, target = settings.site(old), settings.site(new)
    for name in ("fields", "units", "cumulative"):
        if getattr(source, name) not in (getattr(target, name), getattr(settings.defaults, name)):
            raise Conflict(f"{new!r} would misread the readings of {old!r}; first give both the same `{name}`")
    names = [old, *(name for name, to in edits.renamed.items() if to == old)]
    edits.merged = dict.fromkeys(names, own_corrections(source, target, settings.defaults)) | edits.merged


def _finish(runtime: Runtime, edits: Edits, by: str) -> None:
    for old in holding_data(runtime, edits.renamed):
        move(runtime, old, edits.renamed[old], by)
    for site in _still_standing(runtime, edits):
        _stand_down(runtime, site, by, SITE_RETIRED)
    for site in sorted(edits.deleting):
        move(runtime, site, None, by)
        edits.deleting.remove(site)
        edits.sites.pop(site, None)
        edits.steps.pop(site, None)
        edits.log = [entry for entry in edits.log if entry.site != site]
        edits.renamed = {old: new for old, new in edits.renamed.items() if new != site}
        edits.merged = {old: own for old, own in edits.merged.items() if old in edits.renamed}
        store_edits(runtime, edits)
        log.info("site %r was deleted by %s", site, by)


def _still_standing(runtime: Runtime, edits: Edits) -> list[str]:
    """Retired sites that still have an alert or a forecast."""
    retired = [site for site, edit in edits.sites.items() if edit.retired]
    return [site for site in retired if runtime.forecasts.latest(site) or runtime.alerts.open_alerts(site)]


def store_edits(runtime: Runtime, edits: Edits) -> None:
    runtime.site_edits.save(edits)
    runtime.current.reload()


def _add(edit: SiteEdit, exclusion: Exclusion) -> int:
    numbers = {held.model_dump_json(): number for number, held in edit.exclusions.items()}
    number = numbers.get(exclusion.model_dump_json(), max(edit.exclusions, default=0) + 1)
    edit.exclusions[number] = exclusion
    return number


def _stand_down(runtime: Runtime, site: str, by: str, note: str) -> None:
    """For a site that cycles will no longer see, and so could never clear."""
    with runtime.leases.forecasts(shard_of(site)):
        end_alerts(runtime, site, by, note)
        runtime.forecasts.forget(site)


def _check_exclusion(site: str, own: SiteSettings, exclusion: Exclusion) -> None:
    try:
        exclusion.check_order(own.grid.timezone)
    except ValueError as error:
        raise Invalid(str(error)) from None
    for name in exclusion.channels if "channels" in exclusion.model_fields_set else ():
        feeders = getattr(own, _FEED_OF.get(CHANNELS[name].group, ""), None)
        if feeders and site not in feeders:
            raise Invalid(f"this site's {name} comes from {', '.join(feeders)}; exclude it there")


def _withdraw(runtime: Runtime, site: str, exclusion: Exclusion, by: str) -> None:
    """Takes back what rested on excluded pollutants."""
    grid, now, note = runtime.settings.site(site).grid, runtime.clock(), READINGS_EXCLUDED
    (start, end), last = exclusion.span(grid.timezone), grid.last_closed(now)
    # Live scores are running sums, from which the excluded period cannot be taken out.
    if start < now and end > now - KEPT_DAYS * DAY:
        runtime.skill.forget(site)
    window = site_panel(runtime.history, site, range(last - LOOKBACK[grid.step_minutes].targets, last + 1))
    if all(np.isnan(window.channel(name)).all() for name in POLLUTANTS):
        _stand_down(runtime, site, by, note)
    elif start < grid.end(last) and end > grid.start(last):
        # A cycle would take the gap for an outage, and keep the truck coming.
        with runtime.leases.forecasts(shard_of(site)):
            end_alerts(runtime, site, by, note, partial(_rests_on, exclusion))
            runtime.forecasts.forget(site)


def _rests_on(exclusion: Exclusion, alert: Alert) -> bool:
    return alert.kind == "exceedance" and not alert.manual and set(alert.pollutants) <= set(exclusion.channels)


def _checked(site: str) -> str:
    try:
        return site_id(site)
    except BadValue as refusal:
        raise Invalid(str(refusal)) from None
