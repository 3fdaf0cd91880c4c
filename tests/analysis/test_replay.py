import tomllib
from datetime import datetime

import numpy as np
import pyarrow.parquet as pq
import pytest
from typer.testing import CliRunner

from dustcast.analysis.replay.episodes import find_episodes
from dustcast.analysis.replay.forecasts import Forecasts, make_forecasts
from dustcast.analysis.replay.record import Record
from dustcast.analysis.replay.rules import play_rules
from dustcast.analysis.replay.scores import score_record
from dustcast.analysis.replay.study import BEST_HOURS, BOTH, MATCHED, REACTIVE, SCHEDULE, Study
from dustcast.analysis.replay.sweep import as_toml, parse_sweeps
from dustcast.buckets.history_panels import on_grid, panels_from_readings
from dustcast.cli import build_app
from dustcast.planning.decision_points import Ahead
from dustcast.settings.load import Settings
from dustcast_models import health
from dustcast_models.data.grid import DAY, Grid
from dustcast_models.data.panel import Origins, Panel
from dustcast_models.data.readings import conform
from dustcast_models.errors import DustcastError
from dustcast_models.modelling.forecaster import no_progress
from dustcast_models.simulation import District, Episode
from tests.planning.timeline import HOUR, Timeline
from tests.support.service import NOON

MIDNIGHT = NOON - 12 * HOUR


def study_of(pm25, start=MIDNIGHT, **weather):
    values = {"pm25": pm25 + 0.01 * (np.arange(len(pm25)) % 2), "air_count": np.ones(len(pm25))} | weather
    values = {name: np.array([row], np.float32) for name, row in values.items()}
    return Study(Settings(), [Panel(("road",), Grid(), int(Grid().index(MIDNIGHT)), len(pm25), values)], start)


def foresight(study):
    truth = np.pad(study.sites[0].panel.channel("pm25")[0, 1:], (0, 40), constant_values=15)
    cautious = np.lib.stride_tricks.sliding_window_view(truth, 40)[:, None]
    columns = np.arange(len(cautious))
    return Forecasts(
        {"road": Ahead(Origins(0 * columns, columns), ("pm25",), np.stack([cautious] * 4))}, ["foresight"], []
    )


def evenings(days):
    """An episode from 20:00 to 22:00 each day."""
    return np.tile(np.r_[[15.0] * 80, [70] * 8, [15] * 8], days)


def test_episodes_bridge_dips_and_skip_blips():
    pm25 = np.r_[[15.0] * 10, 70, [15] * 20, 70, 70, [15] * 8, 70, [15] * 9, 70, 70, 15]
    starts, ends = find_episodes(study_of(pm25).sites[0])
    assert ((starts - MIDNIGHT) / 900).tolist() == [31, 51]
    assert ((ends - MIDNIGHT) / 900).tolist() == [42, 53]


def test_scores_of_a_record_worked_by_hand():
    study = study_of(evenings(4))
    day = [MIDNIGHT + number * DAY for number in range(4)]
    trips = {day[0] + 19 * HOUR: 1000, day[1] + 21 * HOUR: 1000, day[2] + 16 * HOUR: 500}
    held = {"frost": [day[0] + 20 * HOUR, day[3] + 20 * HOUR]}
    record = Record(trips, [(day[0] + 15 * HOUR, day[0] + 23 * HOUR), (day[2], day[2] + HOUR)], held)
    score = score_record(study.sites[0], study.episodes[0], record)
    assert (score.episodes, score.caught, score.met_early, score.false_trips, score.litres) == (4, 2, 1, 1, 2500)
    assert (score.warning_hours, score.lost) == ([5], {"frost": 1})


def test_foresight_meets_what_reacting_and_a_schedule_do_not():
    study = study_of(evenings(8), MIDNIGHT + 3 * DAY, temperature=np.r_[[15.0] * 7 * 96, [0] * 96])
    comparison = study.compare(foresight(study), [9 * HOUR, 15 * HOUR])
    both, reactive, daily, matched, best = map(comparison.total, (BOTH, REACTIVE, SCHEDULE, MATCHED, BEST_HOURS))
    assert (both.episodes, both.met_early, both.lost["frost"], both.false_trips) == (5, 4, 1, 0)
    assert (reactive.caught, reactive.met_early) == (4, 0)
    assert (daily.trips, daily.caught) == (8, 0)
    assert both.trips == matched.trips == best.trips
    assert (matched.met_early, best.met_early) == (0, 4)


def test_a_replay_decides_as_live_cycles_do():
    pm25 = np.clip(30 * np.exp(np.cumsum(np.random.default_rng(3).normal(0, 0.12, 400))), 10, 120)
    pm25[200:215] = np.nan
    study = study_of(pm25, MIDNIGHT + DAY + 900)
    values, ahead = study.sites[0].panel.channel("pm25")[0], foresight(study).by_site["road"]
    known = ~np.isnan(values)
    ahead = Ahead(Origins(ahead.origins.rows[known], ahead.origins.columns[known]), ("pm25",), ahead.fields[:, known])
    line = Timeline(MIDNIGHT + DAY)
    line.rows = [{"pm25": value} for value in values[:96]]
    for column in range(96, 400):
        line.run(pm25=values[column], forecast=ahead.fields[0, known[: column + 1].sum() - 1, 0])
    record = play_rules(study.sites[0], study.sites[0].rules, ahead)
    assert record.messages.total() == len(line.events) > 5
    assert set(record.trips) == {
        trip.at.timestamp() for each in line.retired + line.state.alerts for trip in each.trips
    }


def test_a_sweep_is_scored_on_the_same_episodes_and_its_advice_is_valid_configuration():
    study, trials = study_of(evenings(4), MIDNIGHT + DAY), parse_sweeps(["pm25=40,90", "n=4", "λ=2"])
    scores = study.sweep(trials, lambda _penalty: foresight(study))
    assert [score.episodes for score in scores] == [3, 3]
    assert scores[0].met_early > scores[1].met_early
    settings = Settings(**tomllib.loads(as_toml(trials[1])))
    assert (settings.defaults.dynamic_n, settings.model.under_penalty) == (4, 2)
    assert settings.defaults.fixed_threshold == {"pm25": 90, "pm10": 120}


@pytest.mark.parametrize(
    ("sweeps", "cause"),
    [
        (["colour=1"], "choose from"),
        (["n"], "list of numbers"),
        (["n=2.5"], "integer"),
        (["k=nan"], "dynamic_k"),
        (["lambda=inf"], "finite"),
        ([f"{name}={','.join(map(str, range(1, 16)))}" for name in ("n", "pm25")], "limit is 200"),
    ],
)
def test_a_bad_sweep_says_why(sweeps, cause):
    with pytest.raises(DustcastError, match=cause):
        parse_sweeps(sweeps)


def test_the_command_prints_tables_and_advice_and_writes_a_page(tmp_path):
    district = District(size=2, lanes=0, episodes=(Episode(NOON - DAY),))
    air = district.readings(NOON - 6 * DAY, NOON, every=900)["air"]
    pq.write_table(air, tmp_path / "air.parquet")
    (tmp_path / "c.toml").write_text('device = "cpu"')
    command = ["replay", str(tmp_path / "air.parquet"), "--model", "persistence", "--config", str(tmp_path / "c.toml")]
    command += ["--out", str(tmp_path / "r.html")]
    result = CliRunner().invoke(build_app(), [*command, "--sweep", "k=0.1,0.3"], catch_exceptions=False)
    for words in ("fixed rule", "dynamic rule", "reactive", "daily schedule", "lost to each hold", "dynamic_k = "):
        assert words in result.stdout
        assert words in (tmp_path / "r.html").read_text()
    assert "nothing to replay" in str(
        CliRunner().invoke(build_app(), [*command, "--test-from", "2027-01-01"]).exception
    )


def real_replay(shared, name, step, zone, start, days, site=None):
    """With the forecaster that needs no training."""
    start = datetime.fromisoformat(f"{start}T00:00Z").timestamp()
    settings = on_grid(Settings(model={"name": "recent-pattern"}), step, zone)
    table = pq.read_table(shared / "data" / name / "air.parquet", filters=site and [("site", "=", site)])
    panels = [
        panel.before(start + days * DAY) for panel in panels_from_readings(settings, [("air", conform(table, "air"))])
    ]
    study, forecasts = Study(settings, panels, start), make_forecasts(settings, panels, start, 3, "cpu", no_progress)
    records = [play_rules(each, each.rules, forecasts.by_site.get(each.site)) for each in study.sites]
    return [
        (each, record, score_record(each, episodes, record))
        for each, episodes, record in zip(study.sites, study.episodes, records, strict=True)
    ]


def test_really_failed_sensors_call_no_truck(shared):
    faulty_buckets = 0
    for history, record, _ in real_replay(shared, "austin-faulty", 15, "America/Chicago", "2020-01-03", 150):
        faulty = np.any(list(health.faults(history.panel, "pm25").values()), axis=0)[0]
        faulty_buckets += faulty.sum()
        assert not faulty[np.searchsorted(history.panel.ends, list(record.trips)) - 1].any()
    assert faulty_buckets > 500


def test_road_dust_in_stockholm_gives_alerts_and_trucks(shared):
    ((_, _, score),) = real_replay(shared, "stockholm", 60, "Europe/Stockholm", "2011-03-31", 90)
    assert score.caught > score.episodes / 2 > 5


def test_a_jaipur_winter_is_a_few_messages_a_day(shared):
    for _, _, score in real_replay(shared, "jaipur", 15, "Asia/Kolkata", "2025-12-01", 10):
        assert score.messages / score.site_days < 9
