"""The month's alerts and passes, as tables."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from dustcast.analysis.monthly.air_tables import MOST_PRINTED
from dustcast.analysis.monthly.cells import amounts, by_site, counts
from dustcast.analysis.monthly.gather import Findings
from dustcast.analysis.monthly.work import Work, cubic_metres, distances, total_distance
from dustcast.core.render.tables import Table
from dustcast.core.words import formats, say, say_count, translatable
from dustcast.planning.phrases import REASONS

_ENDINGS = {
    "cleared": translatable("Cleared"),
    "forecast_withdrawn": translatable("Forecast withdrawn"),
    "data_lost": translatable("Data lost"),
    "dismissed": translatable("Dismissed"),
}
# Beside the holds, an alert's ending is too terse for a reason why a pass was not made.
_CAUSES = REASONS | {
    "cleared": translatable("the air had cleared"),
    "dismissed": translatable("a dispatcher dismissed the alert"),
}
_STATES = {
    "done": translatable("Confirmed"),
    "unconfirmed": translatable("Unconfirmed"),
    "missed": translatable("Missed"),
    "cancelled": translatable("Cancelled"),
}
_EVIDENCE = {"position": translatable("The truck's position"), "person": translatable("A person's word")}
_PURPOSES = {
    "episode": translatable("Dust alert"),
    "override": translatable("Dispatcher's override"),
    "job": translatable("Job made by hand"),
    "round": translatable("Routine round"),
    "logged": translatable("From a log"),
}


def truck_table(work: Work) -> Table:
    def row(name: str, own: np.ndarray) -> list[object]:
        done, unconfirmed, missed = (own[states[own] == state] for state in ("done", "unconfirmed", "missed"))
        return [
            *(name, len(done), int(tracked[done].sum()), total_distance(km[done]), cubic_metres(litres[done])),
            *(len(unconfirmed), total_distance(km[unconfirmed]), cubic_metres(litres[unconfirmed]), len(missed)),
        ]

    # As arrays, since pandas takes milliseconds for each truck.
    passes = work.passes[work.passes["state"].isin(("done", "unconfirmed", "missed"))]
    states, tracked = passes["state"].to_numpy(), (passes["evidence"] == "position").to_numpy()
    km, litres = distances(passes).to_numpy(), passes["litres"].to_numpy()
    numbers, trucks = pd.factorize(passes["truck"], sort=True, use_na_sentinel=False)
    names = [truck if isinstance(truck, str) else say("No truck named") for truck in trucks]
    rows = [row(name, np.flatnonzero(numbers == number)) for number, name in enumerate(names)]
    columns = [say("Truck"), say("Confirmed passes"), say("Of these, by position"), say("Confirmed, km")]
    columns += [say("Confirmed water, m³"), say("Unconfirmed passes"), say("Unconfirmed, km")]
    columns += [say("Unconfirmed water, m³"), say("Missed")]
    note = [
        say("A pass is confirmed by the truck's position or a person's word, and unconfirmed if there was neither."),
        say("Water is as the crew gave it, or else the amount that is planned for the site."),
        say("Distance is that of the planned routes, with the drives to refills and depots."),
    ]
    if unrouted := int(passes.loc[passes["state"] != "missed", "drive_km"].isna().sum()):
        note.append(
            say_count(
                "{count} pass was on no route, and adds no distance.",
                "{count} passes were on no route, and add no distance.",
                unrouted,
            )
        )
    rows.append(row(say("All trucks"), np.arange(len(passes))))
    return Table(columns, rows, say("Passes by truck"), formats.sentences(note), len(rows) - 1)


def response_table(work: Work) -> Table:
    waits = {
        say("From a dust alert until someone took it up"): work.minutes_to_take_up("exceedance"),
        say("From a dust alert until its first confirmed pass"): work.minutes_to_first_pass(),
        say("From the promised time until the pass began"): work.minutes_behind(),
        say("From a sensor alert until someone took it up"): work.minutes_to_take_up("maintenance"),
    }
    rows = [[name, len(own), *counts(own.quantile([0.5, 0.9, 1]).to_numpy())] for name, own in waits.items()]
    columns = [say("Wait"), say("Cases"), say("Median, min"), say("Nine in ten within, min"), say("Longest, min")]
    note = say(
        "A forecast opens an alert hours before a truck is wanted, so a wait for the first pass is often planned."
    )
    return Table(columns, rows, say("Response times"), note)


def alert_table(work: Work) -> Table:
    rows = []
    for kind, name in {"exceedance": say("Dust alerts"), "maintenance": say("Sensor alerts")}.items():
        own = work.alerts[work.alerts["kind"] == kind]
        answers = [int(own[column].count()) for column in ("acknowledged_at", "escalated_at")]
        endings = [int((own["reason"] == ending).sum()) for ending in _ENDINGS]
        rows.append([name, len(own), *answers, *endings, len(own) - sum(endings)])
    columns = [say("Kind"), say("Opened"), say("Taken up"), say("Escalated"), *map(say, _ENDINGS.values())]
    return Table([*columns, say("Still open")], rows, say("Alerts"))


def hold_table(work: Work) -> Table | None:
    """With the passes that were not made for other reasons."""
    stopped = work.not_made["reason"].map(_causes()).fillna(_causes()["other"])
    tallies = [
        work.holds.map(_causes()).value_counts(),
        *(stopped[work.not_made["state"] == state].value_counts() for state in ("cancelled", "missed")),
    ]
    causes = dict.fromkeys(cause for tally in tallies for cause in tally.index)
    rows = [[cause, *(int(tally.get(cause, 0)) for tally in tallies)] for cause in causes]
    columns = [say("Reason"), say("Dust alerts held"), say("Passes cancelled"), say("Passes missed")]
    note = say("An alert is held while it wants a pass that cannot be made. It counts under each reason that it met.")
    return Table(columns, rows, say("Passes held or not made"), note) if rows else None


def site_table(findings: Findings) -> Table:
    work, sites = findings.work, findings.sites

    def each(values: "pd.Series[float] | pd.Series[int]", otherwise: float = 0) -> np.ndarray:
        return values.astype(float).reindex(sites, fill_value=otherwise).to_numpy()

    columns: dict[str, Sequence[object]] = {
        say("Complete, %"): amounts(findings.percent_of_hours(findings.air.complete)),
        say("Faulty, %"): amounts(findings.percent_of_hours(findings.air.faulty)),
    }
    if work.served:
        waits = work.minutes_to_take_up("exceedance").groupby(level=0).median()
        columns[say("Dust alerts")] = counts(each(work.dust_alerts["site"].value_counts()))
        columns[say("Median response, min")] = counts(each(waits, np.nan))
    if work.on_record:
        columns[say("Confirmed passes")] = counts(each(work.confirmed["site"].value_counts()))
        columns[say("Confirmed water, m³")] = amounts(each(work.confirmed.groupby("site")["litres"].sum()) / 1000)
        columns[say("Unconfirmed passes")] = counts(each(work.unconfirmed["site"].value_counts()))
        columns[say("Unconfirmed water, m³")] = amounts(each(work.unconfirmed.groupby("site")["litres"].sum()) / 1000)
    if findings.skill.models:
        columns[say("Skill, %")] = [findings.skill.percent(site) for site in sites]
    order = sorted(range(len(sites)), key=sites.__getitem__)
    note = say("Complete is the share of hours with a sound value, and faulty that with only faulty ones.")
    return Table(*by_site(findings, columns, order), say("Data and work by site"), note, most_printed=MOST_PRINTED)


def pass_table(findings: Findings) -> Table:
    """Every pass that is over, from which the sums can be checked."""
    passes = findings.work.passes
    passes = passes[passes["state"].isin(_STATES)].sort_values(["time", "site"])

    def said(column: str, words: dict[str, str]) -> "pd.Series[str]":
        return passes[column].map({name: say(text) for name, text in words.items()})

    made = passes["state"].isin(("done", "unconfirmed"))
    columns = {
        say("Time"): passes["time"].dt.tz_convert(findings.month.timezone).dt.tz_localize(None),
        say("Site"): passes["site"].map(lambda site: findings.names.get(site, site)),
        say("Id"): passes["site"],
        say("Truck"): passes["truck"],
        say("Outcome"): said("state", _STATES),
        say("Evidence"): said("evidence", _EVIDENCE),
        say("Purpose"): said("purpose", _PURPOSES),
        say("Water, L"): passes["litres"].astype(object).where(made),
        say("Distance, km"): distances(passes).where(made),
        say("Reason"): passes["reason"].map(_causes()),
        say("Id of the pass"): passes["id"],
    }
    cells = (column.to_numpy(object, na_value=None).tolist() for column in columns.values())
    rows = list(zip(*cells, strict=True))
    return Table(list(columns), rows, say("Every pass"), say("Times are in {zone}.", zone=findings.month.timezone))


def _causes() -> dict[str, str]:
    return {name: text[:1].upper() + text[1:] for name, text in zip(_CAUSES, map(say, _CAUSES.values()), strict=True)}
