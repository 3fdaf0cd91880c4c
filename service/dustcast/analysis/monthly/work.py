"""A month's alerts, responses and trips."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

from dustcast.analysis.monthly.month import Month
from dustcast.planning.alert import Alert, Trip


@dataclass
class Work:
    """An alert counts in the month in which it opened, and a trip in the month in which it was due."""

    opened: list[Alert] = field(default_factory=list)
    trips: list[Trip] = field(default_factory=list)

    @classmethod
    def of(cls, alerts: Iterable[Alert], month: Month) -> "Work":
        work = cls()
        for alert in alerts:
            work.opened += [alert] * month.holds(alert.opened_at)
            work.trips += [trip for trip in alert.trips if month.holds(trip.at)]
        return work

    def alerts(self, kind: str) -> list[Alert]:
        return [alert for alert in self.opened if alert.kind == kind]

    def response_minutes(self, kind: str) -> list[float]:
        """From opening to being taken up. A job made by hand awaited nobody."""
        return [
            (alert.acknowledged_at - alert.opened_at).total_seconds() / 60
            for alert in self.alerts(kind)
            if alert.acknowledged_at and not alert.manual
        ]

    def endings(self, kind: str) -> Counter[str]:
        return Counter(alert.reason or "still open" for alert in self.alerts(kind))

    @property
    def confirmed(self) -> list[Trip]:
        return [trip for trip in self.trips if trip.confirmed]


def cubic_metres(trips: Iterable[Trip]) -> float:
    return sum(trip.water_litres for trip in trips) / 1000
