"""A pass as the routing problem sees it: a place, a time window and a prize."""

import math
from dataclasses import dataclass
from functools import cached_property

from dustcast.planning.alert import URGENCIES
from dustcast.planning.fleet.plan import Job, Place
from dustcast.planning.passes import Pass
from dustcast.settings.site import SiteSettings


@dataclass(eq=False)
class Stop:
    """`promised` work keeps its `truck` and its time. It ranks first, then work `ordered` by hand, then by `value`."""

    place: Place
    job: Job
    earliest: int
    latest: int
    work_seconds: int
    value: float = 0
    ordered: bool = False
    truck: str | None = None
    promised: bool = False

    @cached_property
    def due(self) -> int:
        return int(self.job.due_at.timestamp())


def stop_of(own: Pass, site: SiteSettings, truck: str | None = None) -> Stop:
    job = Job(
        id=own.id,
        alert=own.alert,
        purpose=own.purpose,
        due_at=own.due_at,
        earliest=own.earliest,
        latest=own.latest,
        urgency=own.urgency,
        equipment=own.equipment,
        water_litres=own.litres,
        accepted=own.accepted_at is not None,
        tentative=own.tentative,
        late=own.late,
        version=own.version,
    )
    place = Place(name=own.site, latitude=site.latitude, longitude=site.longitude)
    window = math.ceil(own.earliest.timestamp()), math.ceil(own.latest.timestamp())
    ordered = own.purpose in ("job", "override")
    value = 1 + URGENCIES.index(own.urgency) if ordered else own.value
    return Stop(place, job, *window, 60 * own.work_minutes, value, ordered, truck, promised=not own.tentative)
