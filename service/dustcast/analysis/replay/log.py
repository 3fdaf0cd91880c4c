"""A city's own log of passes, to be scored beside the planner."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dustcast.analysis.replay.record import Record
from dustcast.analysis.replay.study import WEEK, Study
from dustcast.buckets.history import by_own_names
from dustcast.operations.runtime import Runtime
from dustcast.readings.files.options import ReadOptions
from dustcast.readings.files.pass_log import beside_readings, read_pass_log
from dustcast.settings.load import Settings
from dustcast_models.data.grid import DAY
from dustcast_models.data.readings import floats, seconds

Log = Mapping[str, Sequence[tuple[float, int]]]
"""The time and the litres of each pass, by site."""

# Passes so long after a replay show that the record went on to its end.
_LATER_SECONDS = 4 * WEEK


def read_log(path: Path, reading: ReadOptions, settings: Settings) -> Log:
    return _by_site(by_own_names(read_pass_log(path, beside_readings(reading), settings), settings.aliases()), settings)


def stored_log(runtime: Runtime, sites: Collection[str], start: float | None, end: float | None) -> Log:
    """The passes that are known to have been made. With no `sites`, at every site."""
    with runtime.redis_running():
        passes = pa.concat_tables(runtime.passes.tables(sites or None, start, end and end + _LATER_SECONDS))
    return _by_site(passes.filter(pc.field("state") == "done"), runtime.settings)


def _by_site(passes: pa.Table, settings: Settings) -> Log:
    """A pass with no litres is taken to have used its site's usual amount."""
    log = defaultdict(list)
    rows = zip(passes["site"].to_pylist(), seconds(passes["time"]).tolist(), floats(passes["litres"]), strict=True)
    for site, time, litres in rows:
        log[site].append((time, settings.site(site).water_litres if np.isnan(litres) else round(float(litres))))
    return log


def logged_records(study: Study, log: Log) -> list[Record]:
    return [
        Record([trip for trip in log.get(site.site, ()) if site.start <= trip[0] < site.end]) for site in study.sites
    ]


def logged_part(study: Study, log: Log) -> Study | None:
    """The part of the study that the log speaks for: all of it, unless the log begins or ends over a week within."""
    times = [time for site in study.sites for time, _ in log.get(site.site, ())]
    if not any(record.trips for record in logged_records(study, log)):
        return None
    start = min(times) - DAY if min(times) > study.start + WEEK else study.start
    end = max(times) + DAY if max(times) < study.end - WEEK else study.end
    return study if (start, end) == (study.start, study.end) else study.during(start, end)
