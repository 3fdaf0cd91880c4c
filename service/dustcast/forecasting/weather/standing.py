"""Whether weather forecasts are reaching the sites, for the console and the metrics."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

from dustcast.core.words import say, say_count
from dustcast.forecasting.weather.polling import Poller
from dustcast.forecasting.weather.providers import PROVIDERS
from dustcast.store.stats import Stats
from dustcast.store.weather import ProviderState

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
            yield say(
                "No site has a position, so no weather forecast can be fetched from {provider}.", provider=self.provider
            )
        elif self.state.failures:
            yield say(
                "The weather provider {provider} is failing ({error}). Cycles go on without it.",
                provider=self.provider,
                error=self.state.error,
            )
        if lapsed := self.sites["lapsed"]:
            yield say_count(
                "The weather forecast has run out for {count} site, so rain, frost and wind are not foreseen there.",
                "The weather forecast has run out for {count} sites, so rain, frost and wind are not foreseen there.",
                lapsed,
            )
