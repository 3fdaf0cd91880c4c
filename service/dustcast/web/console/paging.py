"""Long lists, a page at a time, and searching them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Generic, TypeVar

from fastapi import Query

from dustcast.settings.load import Settings

PageNumber = Annotated[int, Query(alias="page")]
Item = TypeVar("Item")


@dataclass(frozen=True)
class Paged(Generic[Item]):
    items: Sequence[Item]
    number: int
    pages: int
    total: int


def paged(items: Sequence[Item], number: int, size: int = 25) -> Paged[Item]:
    """A list shrinks as alerts resolve, so a page past the end gives the last one."""
    pages = max(-(-len(items) // size), 1)
    number = min(max(number, 1), pages)
    return Paged(items[(number - 1) * size : number * size], number, pages, len(items))


def matches(wanted: str, settings: Settings, site: str | None, *others: str | None) -> bool:
    """By the site's id, name or groups, or by one of the other names."""
    if not (wanted := wanted.strip().casefold()):
        return True
    names = (site, settings.site(site).name, *settings.site(site).groups) if site else ()
    return any(wanted in name.casefold() for name in (*names, *others) if name)
