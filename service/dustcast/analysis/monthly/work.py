"""A month's alerts, responses and trips."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

from dustcast.analysis.monthly.month import Month
from dustcast.planning.alert import Alert
from dustcast.planning.passes import Pass


@dataclass
class Work:
    """An alert counts in the month in which it opened, and a trip in that in which it was made. A job is no alert."""

    opened: list[Alert] = field(default_factory=list)
    trips: list[Pass] = field(default_factory=list)

    @classmethod
    def of(cls, alerts: Iterable[Alert], passes: Iterable[Pass], month: Month) -> "Work":
        trips = [own for own in passes if month.holds(own.done_at or own.planned_at)]
        return cls([alert for alert in alerts if month.holds(alert.opened_at) and not alert.manual], trips)

    def alerts(self, kind: str) -> list[Alert]:
        return [alert for alert in self.opened if alert.kind == kind]

    def response_minutes(self, kind: str) -> list[float]:
        """From opening to being taken up."""
        return [
            (alert.acknowledged_at - alert.opened_at).total_seconds() / 60
            for alert in self.alerts(kind)
            if alert.acknowledged_at
        ]

    def endings(self, kind: str) -> Counter[str]:
        return Counter(alert.reason or "still open" for alert in self.alerts(kind))

    @property
    def confirmed(self) -> list[Pass]:
        return [trip for trip in self.trips if trip.state == "done"]


def cubic_metres(trips: Iterable[Pass]) -> float:
    return sum(trip.litres for trip in trips) / 1000
