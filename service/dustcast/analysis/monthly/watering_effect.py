"""What a month's confirmed passes did to the air."""

from collections.abc import Collection
from dataclasses import dataclass, field

from dustcast.analysis.effect import describe_effect, stored_effects
from dustcast.analysis.monthly.month import Month
from dustcast.analysis.monthly.work import Work
from dustcast.buckets.history_panels import NoReadingsError, narrow_panels
from dustcast.core.words import say
from dustcast.operations.runtime import Runtime
from dustcast.store.db import shard_of
from dustcast_models import health
from dustcast_models.data.reading_flags import PARTICLES
from dustcast_models.evaluation.effect import Effect

# The estimate's time grows with the sites, so a large network is sampled.
_MOST_SITES, _SAMPLED_WATERED, _SAMPLED_DRY = 60, 24, 16


@dataclass(frozen=True)
class MonthEffect:
    """`sample` is the number of watered sites that were looked at, if that is not all of them."""

    by_pollutant: dict[str, Effect] = field(default_factory=dict)
    sample: int | None = None

    def sentences(self) -> list[str]:
        if not self.by_pollutant:
            return [say("There is no confirmed pass at a measured site, so no effect can be estimated.")]
        told = [describe_effect(pollutant, effect) for pollutant, effect in self.by_pollutant.items()]
        return [*told, say("A sample of {count} watered sites was studied.", count=self.sample) if self.sample else ""]


def month_effect(runtime: Runtime, month: Month, work: Work, measuring: Collection[str]) -> MonthEffect:
    """Of the passes in `work`, against any of the `measuring` sites."""
    if not (ours := set(work.confirmed["site"].unique()).intersection(measuring)):
        return MonthEffect()
    sites = sorted(measuring, key=lambda site: (shard_of(site), site))
    watered = [site for site in sites if site in ours]
    if len(sites) > _MOST_SITES:
        watered = watered[:_SAMPLED_WATERED]
        sites = watered + [site for site in sites if site not in ours][:_SAMPLED_DRY]
    try:
        panels = narrow_panels(runtime.history, sites, month.start, month.end, [*PARTICLES, "marks"])
    except NoReadingsError:
        return MonthEffect()
    effects = stored_effects(runtime, list(map(health.clean, panels)), only_at=ours)
    return MonthEffect(effects, len(watered) if len(watered) < len(ours) else None)
