"""Sites and their diagnostics, for a terminal."""

from collections.abc import Iterator, Sequence
from datetime import datetime

from dustcast.core.clock import iso
from dustcast.core.render.tables import Table
from dustcast.operations.runtime import Runtime
from dustcast.operations.sites.diagnostics import Diagnostics, RecentRejection, standing_of
from dustcast.store.rejections import ASSUMED_UNIT, NO_SITE
from dustcast_models.data.channels import CHANNELS


def site_list(runtime: Runtime) -> Table:
    latest, notes = runtime.history.latest(), runtime.rejections.all(runtime.clock())
    heard = (latest.keys() | notes.keys()) - {NO_SITE}
    stored = {site for site, edit in runtime.site_edits.current().sites.items() if edit.settings}
    rows = [
        [
            site,
            runtime.settings.site(site).name,
            standing_of(runtime, site, latest) if site in heard or runtime.settings.site(site).retired else "expected",
            ", ".join(sorted(latest.get(site, ()))),
            iso(int(max(latest[site].values()))) if site in latest else None,
            sum(note.count for note in notes.get(site, ()) if note.cause != ASSUMED_UNIT),
            ", ".join(runtime.settings.site(site).aliases),
        ]
        for site in sorted(heard | stored)
    ]
    return Table(["site", "name", "status", "sends", "last reading", "rejections", "aliases"], rows)


def diagnostic_tables(found: Diagnostics) -> Iterator[Table]:
    known_as = f", {found.site_name}" if found.site_name != found.site else ""
    known_as += f" (also {', '.join(found.aliases)})" if found.aliases else ""
    yield Table(
        ["kind", "lane", "per minute", "readings", "longest gap, s", "last reading", "fields"],
        [
            [
                *(lane.kind, lane.lane, lane.per_minute, lane.readings, lane.longest_gap_seconds),
                *(_time(lane.last_reading_at), " ".join(lane.fields)),
            ]
            for lane in found.lanes
        ],
        title=f"{found.site}{known_as}: {found.status}",
    )
    if found.timing:
        yield Table(
            ["kind", "clock ahead, s", "upload delay, s", "longest delay, s"],
            [list(timing.model_dump(exclude={"still_arriving"}).values()) for timing in found.timing],
            note="A delay that never varies shows as a clock that is behind.",
        )
    if found.unknown_fields:
        note = "Name them in the site's `fields`, or list them in `ignore_fields`."
        yield Table(["unknown fields"], [[name] for name in found.unknown_fields], note=note)
    if found.assumed_units:
        note = "The device states no unit for these. If one is wrong, give it in the site's `units`."
        yield Table(["channel", "assumed unit"], [list(pair) for pair in found.assumed_units.items()], note=note)
    if others := [each for each in found.rejections if each.cause != "unknown_field"]:
        yield rejection_table(others)
    if found.exclusions:
        rows = [
            [
                each.number or "in the file",
                "all" if len(each.channels) == len(CHANNELS) else " ".join(each.channels),
                *(_time(each.start), _time(each.end), each.reason),
            ]
            for each in found.exclusions
        ]
        yield Table(["exclusion", "channels", "from", "to", "reason"], rows)


def rejection_table(rejections: Sequence[RecentRejection]) -> Table:
    rows = [
        [_time(each.last_at), each.site_name, each.kind, each.field, each.count, each.reason] for each in rejections
    ]
    return Table(["last rejected", "site", "kind", "field", "count", "reason"], rows)


def _time(moment: datetime | None) -> str | None:
    return iso(int(moment.timestamp())) if moment else None
