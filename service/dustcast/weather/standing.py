"""Whether weather forecasts are reaching the sites, for the console and the metrics."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

from dustcast.store.stats import Stats
from dustcast.store.weather import ProviderState
from dustcast.weather.polling import Poller
from dustcast.weather.providers import PROVIDERS

COVERAGES = ("current", "lapsed")


@dataclass(frozen=True)
class WeatherStanding:
    """`provider` is None without one. `sites` counts each of COVERAGES in the latest cycle."""

    provider: str | None
    state: ProviderState
    cells: int
    sites: Counter[str]

    @classmethod
    def of(cls, poller: Poller, stats: Stats) -> Self:
        sites = Counter(dict.fromkeys(COVERAGES, 0))
        for (name, *labels), count in stats.all().items():
            if name == "weather_sites":
                sites[labels[0]] += int(count)
        if weather := poller.settings().weather:
            return cls(PROVIDERS[weather.provider].title, poller.polls.provider(), len(poller.cells()), sites)
        return cls(None, ProviderState(), 0, sites)

    def notices(self) -> Iterator[str]:
        if self.provider and not self.cells:
            yield f"No site has a position, so no weather forecast can be fetched from {self.provider}."
        elif self.state.failures:
            yield f"The weather provider {self.provider} is failing ({self.state.error}). Cycles go on without it."
        if lapsed := self.sites["lapsed"]:
            sites = f"{lapsed:,} site{'s' * (lapsed > 1)}"
            yield f"The weather forecast has run out for {sites}, so rain, frost and wind are not foreseen there."
