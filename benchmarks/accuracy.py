"""E-TSMixer's accuracy at 6 h and 10 h beside its peers, with ablations and calibration, as Markdown tables.

Usage: python benchmarks/accuracy.py DATA [TABLE...] [--seeds N]

DATA has a folder for each of the six places, with air.parquet, meta.json, peers.parquet and perhaps traffic.parquet.
`validation` reads nothing of the test periods, so it is the table to choose settings by.
"""

import argparse
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from accuracy_cases import Place, is_high, relative, scores
from papers_runs import show

from dustcast_models.data.channels import FIELDS, POLLUTANTS, WEATHER
from dustcast_models.modelling.forecaster import Forecaster

PLACES = ("chorlton", "bochum", "austin", "jaipur", "stockholm", "beijing")
# The other places' sensors derive PM10 from their PM2.5 counts.
PM10_PLACES = ("jaipur", "stockholm", "beijing")
FOLDS = ((0.42, 0.56), (0.56, 0.75), (0.75, 1.0))
MAIN = ["MAE", "RMSE", "Missed at 15% false alarms %", "Average precision", "Band covers %"]


class Tables:
    def __init__(self, data: Path, seeds: int) -> None:
        self.places = {name: Place.load(data, name) for name in PLACES}
        self.seeds = seeds
        self.model: Callable[..., Forecaster] = cache(lambda name, seed: self.places[name].fit(seed=seed))

    def own(self, names: Sequence[str] = PLACES, target: str = "pm25", seed: int = 0) -> list[pd.Series]:
        return [scores(self.places[name].forecast(self.model(name, seed), target)) for name in names]

    def other(self, model: str, names: Sequence[str] = PLACES, target: str = "pm25") -> list[pd.Series]:
        return [scores(self.places[name].forecast(self.places[name].fit(model), target)) for name in names]

    def peers(self) -> None:
        stored = sorted(self.places[PLACES[0]].peers.model.unique())
        found = {name: [scores(place.peer(name)) for place in self.places.values()] for name in stored}
        found |= {name: self.other(name) for name in ("persistence", "recent-pattern")}
        found |= {f"e-tsmixer, seed {seed}": self.own(seed=seed) for seed in range(self.seeds)}
        _show(
            "PM2.5, errors as ratios to Chronos-2",
            {name: relative(own, found["chronos-2"]) for name, own in found.items()},
        )
        rows = [
            [place, *(one[error] for error in ("MAE", "RMSE") for one in three), three[0]["Band covers %"]]
            for place, *three in zip(PLACES, self.own(), found["chronos-2"], found["persistence"], strict=True)
        ]
        columns = ["Place", "MAE", "Chronos-2", "Persistence", "RMSE", "Chronos-2", "Persistence", "Band covers %"]
        show("PM2.5 by place, in µg/m³", columns, rows)

    def pm10(self) -> None:
        pairs = zip(
            PM10_PLACES, self.own(PM10_PLACES, "pm10"), self.other("persistence", PM10_PLACES, "pm10"), strict=True
        )
        _show("PM10, errors as ratios to persistence", {name: relative([own], [other]) for name, own, other in pairs})

    def ablations(self) -> None:
        def retrained(
            names: Sequence[str], channels: Sequence[str] = (), target: str = "pm25", **spec: object
        ) -> pd.Series:
            places = [self.places[name].without(channels) for name in names]
            return relative(
                [scores(place.forecast(place.fit(**spec), target)) for place in places], self.own(names, target)
            )

        rows = {
            "default": relative(self.own(), self.own()),
            "no weather": retrained(PLACES, WEATHER),
            "no mixers (the linear head alone)": retrained(PLACES, options={"members": 0}),
            "no traffic, stockholm PM2.5": retrained(["stockholm"], FIELDS["traffic"]),
            "no traffic, stockholm PM10": retrained(["stockholm"], FIELDS["traffic"], "pm10"),
        }
        _show("Trained without a part, errors as ratios to the default", rows, MAIN[:2])
        rows = {
            f"λ = {penalty}": rows["default"] if penalty == 3 else retrained(PLACES, under_penalty=penalty)
            for penalty in (1, 3, 6)
        }
        _show("λ, with the warning at the high level itself", rows, ["MAE", "Missed %", "False alarms %", MAIN[2]])

    def reliability(self) -> None:
        parts = [self.places[name].forecast(self.model(name, 0)) for name in PLACES]
        parts += [self.places[name].forecast(self.model(name, 0), "pm10") for name in PM10_PLACES]
        cases = pd.concat(part.assign(high=is_high(part)) for part in parts)
        bins = cases.groupby(pd.cut(100 * cases.p_exceed, [0, 2, 5, 10, 20, 35, 50, 70, 90, 100], include_lowest=True))
        rows = [
            [
                f"{max(band.left, 0):.0f} to {band.right:.0f}",
                len(part),
                100 * part.p_exceed.mean(),
                100 * part.high.mean(),
            ]
            for band, part in bins
        ]
        show("p_exceed, PM2.5 and PM10 together", ["Forecast %", "Cases", "Mean forecast %", "Came true %"], rows)

    def robustness(self) -> None:
        rows = {}
        lost = {"weather": WEATHER, "traffic": FIELDS["traffic"], "every other pollutant": POLLUTANTS[1:]}
        for label, channels in (lost | {"all but PM2.5": sum(lost.values(), ())}).items():
            names = ["stockholm"] if label == "traffic" else PLACES
            found = [scores(self.places[name].without(channels).forecast(self.model(name, 0))) for name in names]
            rows[f"loses {label}"] = relative(found, self.own(names))
        unseen, seen = [], []
        for name, place in self.places.items():
            if len(sites := place.panel.sites) > 1:
                unseen.append(scores(place.only(sites[::2]).forecast(place.only(sites[1::2]).fit())))
                seen.append(scores(place.only(sites[::2]).forecast(self.model(name, 0))))
        rows["sites left out of training"] = relative(unseen, seen)
        steps = {name: place.panel.grid.step_minutes for name, place in self.places.items()}
        pairs = [
            (name, source) for name in PLACES for source in PLACES if source != name and steps[source] == steps[name]
        ]
        abroad = [scores(self.places[name].forecast(self.model(source, 0))) for name, source in pairs]
        rows["trained in another city"] = relative(abroad, self.own([name for name, _ in pairs]))
        for days in (7, 30):
            found = [scores(place.forecast(place.since(days).fit())) for place in self.places.values()]
            rows[f"trained on {days} days"] = relative(found, self.own())
        rows |= {name: relative(self.other(name), self.own()) for name in ("recent-pattern", "persistence")}
        _show("PM2.5, errors as ratios to the default", rows, ["MAE", "RMSE", "Band covers %"])

    def validation(self) -> None:
        folds = [place.fold(*shares) for place in self.places.values() for shares in FOLDS]
        runs = {name: {"name": name} for name in ("persistence", "recent-pattern")}
        runs |= {"the linear head alone": {"options": {"members": 0}}}
        runs |= {f"e-tsmixer, seed {seed}": {"seed": seed} for seed in range(self.seeds)}
        found = {label: [scores(fold.forecast(fold.fit(**given))) for fold in folds] for label, given in runs.items()}
        rows = {label: relative(own, found["persistence"]) for label, own in found.items()}
        _show("PM2.5 on three rolling folds before each test period, errors as ratios to persistence", rows)


def _show(title: str, rows: Mapping[str, pd.Series], columns: Sequence[str] = MAIN) -> None:
    def cell(column: str, value: float) -> str:
        return "" if np.isnan(value) else f"{value:.1f}" if column.endswith("%") else f"{value:.3f}"

    show(
        title,
        ["", *columns],
        ([name, *(cell(column, row[column]) for column in columns)] for name, row in rows.items()),
    )


def main() -> None:
    published = ["peers", "pm10", "reliability", "ablations", "robustness"]
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("tables", nargs="*", help=f"any of {', '.join(published)} (the default is all) and validation")
    parser.add_argument("--seeds", type=int, default=3)
    arguments = parser.parse_args()
    if unknown := set(arguments.tables) - {*published, "validation"}:
        parser.error(f"there is no table {', '.join(unknown)}")
    tables = Tables(arguments.data, arguments.seeds)
    for name in arguments.tables or published:
        getattr(tables, name)()


if __name__ == "__main__":
    main()
