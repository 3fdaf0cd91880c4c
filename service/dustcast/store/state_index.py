"""The indexes beside the sites' states: a line for each unresolved alert and each pass, to choose and count by."""

from typing import Literal

import msgspec

from dustcast.planning.state import SiteState
from dustcast.store import alert_archive, pass_archive

Lines = dict[str, bytes]
Trouble = Literal["late", "no_truck", "held", ""]


class AlertLine(msgspec.Struct, array_like=True):
    site: str
    kind: str
    action: str | None
    state: str
    manual: bool
    opened: int  # in microseconds


class PassLine(msgspec.Struct, array_like=True):
    site: str
    truck: str | None
    state: str
    alert: str | None
    planned: int  # in microseconds
    listed: bool
    trouble: Trouble


def alert_lines(state: SiteState | None) -> Lines:
    return {
        each.id: msgspec.json.encode(
            AlertLine(each.site, each.kind, each.action, each.state, each.manual, alert_archive.place_of(each)[0])
        )
        for each in (state.alerts if state else ())
    }


def pass_lines(state: SiteState | None) -> Lines:
    lines = {}
    for own in state.passes if state else ():
        trouble: Trouble = "no_truck" if own.no_truck else "held" if own.holds else "late" if own.late else ""
        planned = pass_archive.place_of(own)[0]
        line = PassLine(own.site, own.truck, own.state, own.alert, planned, own.is_listed, trouble)
        lines[own.id] = msgspec.json.encode(line)
    return lines
