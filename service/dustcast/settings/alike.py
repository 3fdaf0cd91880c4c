"""Sites that differ only in their names and places, so that a cycle reads a setting once for all of them."""

import threading
from collections.abc import Callable, Hashable, Mapping, Sequence
from operator import itemgetter
from typing import NamedTuple, Self, TypeVar

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from dustcast.settings.position import Position
from dustcast.settings.site import SiteSettings
from dustcast_models.data.arrays import Ints

T = TypeVar("T", bound=Hashable)

_OWN = {"name", "aliases", "groups", "hj212", "trust_serial", *Position.model_fields}
_SHARED = itemgetter(*(name for name in SiteSettings.model_fields if name not in _OWN))


class Alike(NamedTuple):
    """The settings of some sites. Each of `rules` stands for several, so its name, groups and place mean nothing."""

    rules: Sequence[SiteSettings]
    of_row: Ints

    @classmethod
    def all(cls, rules: SiteSettings, count: int = 1) -> Self:
        return cls([rules], np.zeros(count, dtype=np.int64))

    def each(self, read: Callable[[SiteSettings], ArrayLike], dtype: DTypeLike = np.float64) -> np.ndarray:
        """A setting, for each site."""
        return np.array([read(own) for own in self.rules], dtype=dtype)[self.of_row]

    def rows_by(self, read: Callable[[SiteSettings], T]) -> dict[T, Ints]:
        """The sites that have each value of a setting."""
        values: dict[T, int] = {}
        numbers = self.each(lambda own: values.setdefault(read(own), len(values)), np.int64)
        rows = np.split(np.argsort(numbers, kind="stable"), np.cumsum(np.bincount(numbers)))
        return {value: own for value, own in zip(values, rows, strict=False) if len(own)}

    def take(self, rows: Ints) -> "Alike":
        used, of_row = np.unique(self.of_row[rows], return_inverse=True)
        return Alike([self.rules[number] for number in used.tolist()], of_row)


class Likenesses(dict[str, int]):
    """Numbers each site, when it is first asked for, by the settings that it shares with others."""

    def __init__(self, sites: Mapping[str, SiteSettings], defaults: SiteSettings) -> None:
        self._sites, self._rules = sites, [defaults]
        self._numbers, self._adding = {_shared(defaults): 0}, threading.Lock()

    def of(self, sites: Sequence[str]) -> Alike:
        numbers = np.fromiter(map(self.__getitem__, sites), np.int64, len(sites))
        return Alike(self._rules, numbers).take(np.arange(len(sites)))

    def __missing__(self, site: str) -> int:
        if (own := self._sites.get(site)) is None:
            return 0
        with self._adding:
            number = self._numbers.setdefault(_shared(own), len(self._rules))
            if number == len(self._rules):
                self._rules.append(own)
        self[site] = number
        return number


def _shared(own: SiteSettings) -> tuple[Hashable, ...]:
    values = (tuple(value.items()) if type(value) is dict else value for value in _SHARED(vars(own)))
    return (*values, own.step_follows_data)
