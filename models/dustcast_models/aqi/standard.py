"""What every standard has, and what it gives."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from dustcast_models.aqi.averages import Hours
from dustcast_models.aqi.scales import Scale
from dustcast_models.data.arrays import Doubles


class Category(NamedTuple):
    top: float
    name: str
    local_name: str


@dataclass(frozen=True)
class Indices:
    """NaN where a pollutant lacks the hours that it needs, or the standard withholds the index."""

    index: Doubles
    highest: Doubles
    sub_indices: dict[str, Doubles]
    rolling: dict[str, Doubles]


@dataclass(frozen=True)
class Standard:
    """`overall` takes the sub-indices and their maximum. `rolling` figures are listed, but are not in the index."""

    title: str
    hourly: Mapping[str, Callable[[Hours], Doubles]]
    daily: Mapping[str, Scale]
    overall: Callable[[Mapping[str, Doubles], Doubles], Doubles]
    categories: tuple[Category, ...]
    gases_in_ppm: bool = False
    primary_above: int = -1
    rolling: Mapping[str, Callable[[Hours], Doubles]] = field(default_factory=dict)

    def category(self, index: float) -> Category:
        return next(category for category in self.categories if index <= category.top)


def of_the_hour(scale: Scale) -> Callable[[Hours], Doubles]:
    return lambda hours: scale(hours.now)
