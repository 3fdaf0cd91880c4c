"""What was wrong with one request's readings, in a reply whose size is bounded."""

from collections import Counter
from dataclasses import dataclass
from typing import Any, NotRequired

from typing_extensions import TypedDict

from dustcast.core.errors import Forbidden, Invalid
from dustcast.core.identity import BadValue

MAX_LISTED = 1000
MAX_GROUPS = 100
# Further faults of one request are counted, but not put down to their sites in the diagnostics.
_MOST_BY_SITE = 10_000


class Rejected(TypedDict):
    """A value that was dropped. If `field` is null, `site`, `lane` or `time`, so was the rest of that reading."""

    index: int
    field: str | None
    reason: str


class RejectedGroup(TypedDict):
    """Values of one field that were dropped for one cause. `reason` is that of the first."""

    field: str | None
    reason: str
    count: int


class Receipt(TypedDict):
    """`rejected` lists at most 1,000 values. If there are more, `rejected_count` counts them all, and `rejected_groups`
    gives the 100 commonest kinds. `assumed_units` are those of a LoRaWAN uplink's values that state none."""

    accepted: int
    rejected: list[Rejected]
    rejected_count: NotRequired[int]
    rejected_groups: NotRequired[list[RejectedGroup]]
    assumed_units: NotRequired[dict[str, str]]


@dataclass(slots=True)
class Fault:
    """One cause, which befell the same fields of `count` readings of a site."""

    site: str | None
    fields: tuple[str | None, ...]
    refusal: BadValue
    count: int = 0


class Faults:
    def __init__(self) -> None:
        self.distinct: dict[object, Fault] = {}
        self._listed: list[Rejected] = []

    def add(self, index: int, site: str | None, fields: tuple[str | None, ...], refusal: BadValue) -> None:
        key = site, fields, refusal.cause
        if len(self.distinct) >= _MOST_BY_SITE and key not in self.distinct:
            site, key = None, (None, fields, refusal.cause)
        if (fault := self.distinct.get(key)) is None:
            # A traceback would keep every reading of the batch alive.
            fault = self.distinct[key] = Fault(site, fields, refusal.with_traceback(None))
        fault.count += 1
        for name in fields[: MAX_LISTED - len(self._listed)]:
            self._listed.append({"index": index, "field": shown(name), "reason": str(refusal)})

    def receipt(self, accepted: int) -> Receipt:
        receipt: Receipt = {"accepted": accepted, "rejected": self._listed}
        if len(self._listed) == MAX_LISTED:
            total = sum(fault.count * len(fault.fields) for fault in self.distinct.values())
            if total > MAX_LISTED:
                receipt["rejected_count"], receipt["rejected_groups"] = total, self._groups()
        return receipt

    def refusal(self, what: str) -> Forbidden | Invalid:
        """For a request of which nothing was usable."""
        details: dict[str, Any] = {**self.receipt(0)}
        forbidden = {fault.refusal.cause for fault in self.distinct.values()} == {"forbidden_site"}
        reason = self._listed[0]["reason"] if self._listed else "the batch is empty"
        return (Forbidden if forbidden else Invalid)(f"no {what} was usable: {reason}", **details)

    def _groups(self) -> list[RejectedGroup]:
        counts: Counter[tuple[str | None, str]] = Counter()
        reasons: dict[tuple[str | None, str], BadValue] = {}
        for fault in self.distinct.values():
            for name in fault.fields:
                if (key := (name, fault.refusal.cause)) in counts or len(counts) < MAX_LISTED:
                    counts[key] += fault.count
                    reasons.setdefault(key, fault.refusal)
        commonest = counts.most_common(MAX_GROUPS)
        return [{"field": shown(key[0]), "reason": str(reasons[key]), "count": count} for key, count in commonest]


def shown(field: str | None) -> str | None:
    return field and field[:64].encode(errors="replace").decode()
