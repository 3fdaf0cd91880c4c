"""A comparison site by site: a model that wins on the whole may still lose at one place."""

from collections.abc import Mapping, Sequence

import numpy as np
import pyarrow as pa

from dustcast.analysis.compare.tables import leads_text, tidy
from dustcast.core.render.tables import Table
from dustcast.core.words import say
from dustcast_models.data.channels import CHANNELS
from dustcast_models.evaluation.comparison import BASELINE, Comparison
from dustcast_models.evaluation.metrics import score

SiteScores = dict[str, dict[str, dict[str, float]]]
"""One target's figures by site, and then by model with the lowest RMSE first."""


def score_sites(comparison: Comparison, target: str, leads: Sequence[int]) -> SiteScores:
    truth = comparison.cases(comparison.truth, target, leads)
    limits = np.broadcast_to(comparison.thresholds[:, [comparison.spec.targets.index(target)]], truth.shape)
    forecasts = {
        entry.name: [comparison.cases(values, target, leads) for values in (entry.expected, entry.cautious)]
        for entry in comparison.entries
    }
    scored = np.flatnonzero(~np.isnan(truth).all(axis=1))
    scored = scored[np.argsort(comparison.sites[scored], kind="stable")]
    sites, firsts = np.unique(comparison.sites[scored], return_index=True)
    found = {}
    for site, rows in zip(sites, np.split(scored, firsts[1:]), strict=True):
        scores = {
            model: score(truth[rows], expected[rows], cautious[rows], limits[rows])
            for model, (expected, cautious) in forecasts.items()
        }
        for own in scores.values():
            own["rmse_ratio"] = own["rmse"] / (scores[BASELINE]["rmse"] or np.nan)
        found[site] = dict(sorted(scores.items(), key=lambda pair: pair[1]["rmse"]))
    return found


def site_table(target: str, leads: Sequence[int], models: Sequence[str], by_site: SiteScores) -> Table:
    rows = [
        [site, scores[BASELINE]["cases"], *(scores[model]["rmse"] for model in models), next(iter(scores))]
        for site, scores in by_site.items()
    ]
    title = say("RMSE of {pollutant} at each site, {leads}", pollutant=CHANNELS[target].label, leads=leads_text(leads))
    return Table([say("Site"), say("Cases"), *models, say("Lowest")], rows, title, most_printed=30)


def site_rows(by_target: Mapping[str, SiteScores]) -> pa.Table:
    return pa.Table.from_pylist(
        [
            tidy({"site": site, "target": target, "rank": rank, "model": model, **figures})
            for target, by_site in by_target.items()
            for site, scores in by_site.items()
            for rank, (model, figures) in enumerate(scores.items(), 1)
        ]
    )
