"""E-TSMixer's accuracy beside its peers, with ablations and calibration, as Markdown tables.

Usage: python benchmarks/accuracy.py DATA [TABLE...] [--seeds N]

DATA has a folder for each place, with air.parquet, meta.json and peers.parquet, and perhaps traffic.parquet, sites.csv
and weather.parquet.
`validation` reads nothing of the test periods, so it is the table to choose settings by.
"""

import argparse
import copy
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from accuracy_cases import Place, is_high, relative, scores
from papers_runs import show

from dustcast_models.data.channels import FIELDS, POLLUTANTS, WEATHER
from dustcast_models.errors import DustcastError
from dustcast_models.modelling.forecaster import Forecaster

PLACES = ("chorlton", "bochum", "austin", "jaipur", "stockholm", "beijing")
# The other places' sensors derive PM10 from their PM2.5 counts.
PM10_PLACES = ("jaipur", "stockholm", "beijing")
# A year of beijing, with the weather forecasts that were issued then.
INFORMED = "beijing-2014"
FOLDS = ((0.42, 0.56), (0.56, 0.75), (0.75, 1.0))
HISTORY_WEEKS, WEEKS_TESTED = (1, 2, 4, 12), 3
MAIN = ["MAE", "RMSE", "Missed at 15% false alarms %", "Average precision", "Band covers %"]


class Tables:
    def __init__(self, data: Path, seeds: int) -> None:
        self.places = {name: Place.load(data, name) for name in (*PLACES, INFORMED)}
        self.seeds = seeds
        self.model: Callable[..., Forecaster] = cache(lambda name, seed: self.places[name].fit(seed=seed))

    def own(self, names: Sequence[str] = PLACES, target: str = "pm25", seed: int = 0) -> list[pd.Series]:
        return [scores(self.places[name].forecast(self.model(name, seed), target)) for name in names]

    def other(self, model: str, names: Sequence[str] = PLACES, target: str = "pm25") -> list[pd.Series]:
        return [scores(self.places[name].forecast(self.places[name].fit(model), target)) for name in names]

    def peers(self) -> None:
        stored = sorted(self.places[PLACES[0]].peers.model.unique())
        found = {name: [scores(self.places[place].peer(name)) for place in PLACES] for name in stored}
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

        place = self.places[INFORMED]
        found = {name: scores(place.peer(name)) for name in sorted(place.peers.model.unique())}
        found |= {"persistence": self.other("persistence", [INFORMED])[0], "e-tsmixer": self.own([INFORMED])[0]}
        _show(f"PM2.5 at {INFORMED}, in µg/m³", found)

    def leads(self) -> None:
        rows = []
        for target, names in ("pm25", PLACES), ("pm25", [INFORMED]), *(("pm10", [n]) for n in (*PM10_PLACES, INFORMED)):
            cells = []
            for hours in (1, 2, 3, 6, 10):
                places = [self.places[name].at([60 * hours]) for name in names]
                own = [scores(place.forecast(self.model(place.name, 0), target)) for place in places]
                found = relative(own, [scores(place.forecast(place.fit("persistence"), target)) for place in places])
                cells.append(f"{found['MAE']:.2f} ({found['Band covers %']:.0f})")
            rows.append([target, ", ".join(names), *cells])
        columns = ["Target", "Place", "1 h", "2 h", "3 h", "6 h", "10 h"]
        show("MAE as a ratio to persistence's, and in brackets the % that the band covers", columns, rows)

    def parts(self) -> None:
        """The head's tiers are fitted apart, so the whole model, given less, is the head that was trained on less."""
        stages = {
            "linear head, on the site alone": (False, ("neighbours", "weather")),
            "+ neighbours": (False, ("weather",)),
            "+ weather forecast": (False, ()),
            "+ mixers": (True, ()),
        }
        for leads in (60, 120, 180), (360, 600):
            rows = []
            for name, whole in self.places.items():
                place, model = whole.at(leads), self.model(name, 0)
                head = copy.copy(model)
                head.mixers = []
                errors = [scores(place.forecast(place.fit("recent-pattern")))["MAE"]]
                for mixers, lacking in stages.values():
                    errors.append(scores(place.lacking(*lacking).forecast(model if mixers else head))["MAE"])
                rows.append([name, *(f"{error / errors[0]:.3f}" for error in errors[1:])])
            show(f"PM2.5 at {leads} minutes, MAE as a ratio to recent-pattern's", ["Place", *stages], rows)

    def penalties(self) -> None:
        names, rows = ["stockholm", INFORMED], {}
        for penalty in (1, 3, 6):
            places = [self.places[name] for name in names]
            models = [self.model(one.name, 0) if penalty == 3 else one.fit(under_penalty=penalty) for one in places]
            found = [scores(place.forecast(model)) for place, model in zip(places, models, strict=True)]
            rows[f"λ = {penalty}"] = relative(found, self.own(names))
        _show(f"λ at {names}, with the warning at the high level", rows, ["MAE", "Missed %", "False alarms %", MAIN[2]])

    def history(self) -> None:
        """A new user trains on so many weeks, and uses that model for the next one."""
        for weeks in HISTORY_WEEKS:
            found: dict[str, list[pd.Series]] = {name: [] for name in ("e-tsmixer", "recent-pattern", "persistence")}
            for name in PLACES:
                made = []
                for number in range(WEEKS_TESTED):
                    place = self.places[name].week(number / WEEKS_TESTED, 7 * weeks)
                    # The service would go on with recent-pattern, and there would be nothing to compare.
                    with suppress(DustcastError):
                        made.append([place.forecast(place.fit(model)) for model in found])
                for model, parts in zip(found, zip(*made, strict=True), strict=False):
                    found[model].append(scores(pd.concat(parts)))
            rows = {model: relative(own, found["recent-pattern"]) for model, own in found.items()}
            _show(f"PM2.5 with {weeks} weeks of history, errors as ratios to recent-pattern", rows)
            pairs = zip(found["e-tsmixer"], found["recent-pattern"], strict=True)
            print("MAE by place:", *(f"{own['MAE'] / other['MAE']:.3f}" for own, other in pairs), flush=True)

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
        lone = [scores(self.places[name].lacking("neighbours").forecast(self.model(name, 0))) for name in PLACES]
        rows["loses its neighbours"] = relative(lone, self.own())
        place, model = self.places[INFORMED], self.model(INFORMED, 0)
        late = scores(place.lacking("weather").forecast(model))
        rows[f"loses the weather forecast, {INFORMED}"] = relative([late], self.own([INFORMED]))
        new, old = place.only(place.panel.sites[::2]), place.only(place.panel.sites[1::2])
        unseen, seen = scores(new.forecast(old.fit())), scores(new.forecast(model))
        rows[f"sites left out of training, {INFORMED}"] = relative([unseen], [seen])
        steps = {name: place.panel.grid.step_minutes for name, place in self.places.items()}
        pairs = [
            (name, source) for name in PLACES for source in PLACES if source != name and steps[source] == steps[name]
        ]
        abroad = [scores(self.places[name].forecast(self.model(source, 0))) for name, source in pairs]
        rows["trained in another city"] = relative(abroad, self.own([name for name, _ in pairs]))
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
    published = ["peers", "leads", "reliability", "parts", "robustness", "history", "penalties"]
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("tables", nargs="*", help=f"any of {', '.join(published)} (the default is all) and validation")
    parser.add_argument("--seeds", type=int, default=1)
    arguments = parser.parse_args()
    if unknown := set(arguments.tables) - {*published, "validation"}:
        parser.error(f"there is no table {', '.join(unknown)}")
    tables = Tables(arguments.data, arguments.seeds)
    for name in arguments.tables or published:
        getattr(tables, name)()


if __name__ == "__main__":
    main()
