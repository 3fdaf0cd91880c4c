"""What the reader understood of each table, and what it left out."""

from collections import Counter
from dataclasses import dataclass, field

from dustcast.core.clock import iso
from dustcast.core.identity import printable
from dustcast_models.data.channels import Kind

_MOST_LISTED = 12


@dataclass
class TableReport:
    name: str
    columns: dict[str, str] = field(default_factory=dict)
    unused: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    zones: set[str] = field(default_factory=set)
    sites: set[str] = field(default_factory=set)
    readings: Counter[Kind] = field(default_factory=Counter)
    # Those of which a value was read, and those that have a column but gave none.
    pollutants: set[str] = field(default_factory=set)
    lost_pollutants: list[str] = field(default_factory=list)
    period: tuple[float, float] | None = None
    left_out: Counter[str] = field(default_factory=Counter)
    examples: dict[str, str] = field(default_factory=dict)

    def note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)

    def leave_out(self, reason: str, count: int, example: str = "") -> None:
        """`reason` says what was left out and why, as in "rows with no site"."""
        if count:
            self.left_out[reason] += count
            self.examples.setdefault(reason, example)

    def cover(self, first: float, last: float) -> None:
        earlier = self.period or (first, last)
        self.period = min(first, earlier[0]), max(last, earlier[1])

    def losses(self) -> list[str]:
        firsts = {reason: f" (first: {example})" if example else "" for reason, example in self.examples.items()}
        return [f"{reason}: {count:,}{firsts[reason]}" for reason, count in self.left_out.items()]

    def __str__(self) -> str:
        counts = " and ".join(f"{count:,} {kind}" for kind, count in self.readings.items())
        rows = list(self.columns.items())
        rows += [("not used", _some(self.unused)), ("sites", _some(sorted(self.sites)))]
        rows += [("zone", _some(sorted(self.zones))), ("period", " to ".join(map(iso, self.period or ())))]
        rows += [("note", note) for note in self.notes]
        rows += [("left out", loss) for loss in self.losses()]
        lines = [f"  {label:<16} {text}" for label, text in rows if text]
        return "\n".join(map(printable, [f"{self.name}: {counts or 'no'} readings", *lines]))


@dataclass
class Report:
    tables: list[TableReport] = field(default_factory=list)

    def __str__(self) -> str:
        return "\n".join(map(str, self.tables))


def _some(names: list[str]) -> str:
    more = len(names) - _MOST_LISTED
    return ", ".join(names[:_MOST_LISTED]) + (f" and {more:,} more" if more > 0 else "")
