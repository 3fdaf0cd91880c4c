"""A comparison as a report."""

from collections.abc import Mapping, Sequence

from dustcast.analysis.compare.charts import Charts
from dustcast.analysis.compare.sites import SiteScores, site_table
from dustcast.analysis.compare.tables import Rankings, cost_table, ranking_table, verdict
from dustcast.core.clock import utc
from dustcast.core.render.page import Code, Part, Report
from dustcast.core.words import say, say_as, translatable
from dustcast.core.words.formats import sentences
from dustcast_models import health
from dustcast_models.data.channels import CHANNELS
from dustcast_models.data.panel import Panel
from dustcast_models.evaluation.comparison import Comparison

_METHOD = (
    translatable(
        "Every model was fitted before the test period and then forecast from the same origins, through the code that "
        "serves live forecasts. A case is one origin and lead with a measured value that sensor health does not call "
        "faulty. Errors are those of the expected value, and MBE is forecast minus measured."
    ),
    translatable(
        "Missed is the share of cases above the site's fixed threshold whose cautious value was not. False alarms is "
        "the share of the other cases whose cautious value was above it."
    ),
    translatable(
        "The small figures are 95% intervals from 1,000 resamplings of blocks of whole days, all sites together. "
        "They show how much depends on the days tested, not on the seed of training. They need at least five days."
    ),
)


def build_report(
    comparison: Comparison,
    rankings: Rankings,
    sites: Mapping[str, SiteScores],
    leads: Sequence[int],
    panels: Sequence[Panel],
) -> Report:
    cleaned = [health.clean(panel) for panel in panels]
    parts = []
    for target, ranking in rankings.items():
        charts = Charts(comparison, target, leads, ranking).all(cleaned)
        parts.append(Part(CHANNELS[target].label, [ranking_table(target, leads, ranking), *charts]))
        if len(sites[target]) > 1:
            table = site_table(target, leads, [standing.entry.name for standing in ranking], sites[target])
            parts.append(Part(say("{pollutant}, by site", pollutant=CHANNELS[target].label), [table]))
        if 1 < len(leads) <= 4:
            tables = [ranking_table(target, [lead], comparison.ranking(target, [lead])) for lead in leads]
            parts.append(Part(say("{pollutant}, by lead", pollutant=CHANNELS[target].label), tables, page_only=True))
    parts += [
        Part(say_as("computing", "Cost"), [cost_table(comparison)]),
        Part(say("Method"), list(map(say, _METHOD)), page_only=True),
    ]
    winner = next(iter(rankings.values()))[0].entry.name
    parts.append(Part(say("To serve the leading model"), [Code(f"dustcast train --model {winner}")], page_only=True))
    first, last = (f"{utc(int(time)):%Y-%m-%d}" for time in (comparison.origins.min(), comparison.origins.max()))
    facts = {
        say("Test period (UTC)"): say("{first} to {last}", first=first, last=last),
        say("Models"): len(comparison.entries),
        say("Sites"): len(set(comparison.sites)),
        say("Origins"): len(comparison.origins),
    }
    summary = sentences(
        say("{subject}: {text}", subject=CHANNELS[target].label, text=verdict(ranking))
        for target, ranking in rankings.items()
    )
    return Report(say("Model comparison"), summary, parts, facts)
