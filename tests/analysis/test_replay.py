import tomllib
from datetime import datetime

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest
from typer.testing import CliRunner

from dustcast.analysis.replay.budget import DailyBudget, fit_budget
from dustcast.analysis.replay.curves import FLEETS, PLANNER, REACTIVE, SCHEDULE, draw_curves
from dustcast.analysis.replay.fleets import parse_sizes
from dustcast.analysis.replay.forecasts import Forecasts, make_forecasts
from dustcast.analysis.replay.log import logged_part
from dustcast.analysis.replay.record import Record
from dustcast.analysis.replay.run import BEST_HOURS, MATCHED, ROUNDS, play_policies
from dustcast.analysis.replay.study import WEEK, Study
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
from tests.support.words import english_in

MIDNIGHT = NOON - 12 * HOUR


def study_of(pm25, start=MIDNIGHT, settings=None, names=("road",), **weather):
    """Every site has the same air."""
    values = {"pm25": pm25 + 0.01 * (np.arange(len(pm25)) % 2), "air_count": np.ones(len(pm25))} | weather
    values = {name: np.array([row] * len(names), np.float32) for name, row in values.items()}
    panel = Panel(names, Grid(), int(Grid().index(MIDNIGHT)), len(pm25), values)
    return Study.of(Settings(**settings or {}), [panel], start + 1)


def foresight(study):
    truth = np.pad(study.sites[0].panel.channel("pm25")[0, 1:], (0, 40), constant_values=15)
    fields = np.stack([np.lib.stride_tricks.sliding_window_view(truth, 40)[:, None]] * 4)
    columns = np.arange(fields.shape[1])
    ahead = Ahead(Origins(0 * columns, columns), ("pm25",), fields)
    return Forecasts({site.site: ahead for site in study.sites}, ["foresight"], [])


def evenings(days):
    """An episode from 20:00 to 22:00 each day."""
    return np.tile(np.r_[[15.0] * 80, [70] * 8, [15] * 8], days)


def policies(study):
    played = play_policies(study, foresight(study), [9 * HOUR, 15 * HOUR])
    return {policy: study.score(records) for policy, records in played.items()}


def test_episodes_bridge_dips_and_skip_blips():
    pm25 = np.r_[[15.0] * 10, 70, [15] * 20, 70, 70, [15] * 8, 70, [15] * 9, 70, 70, 15]
    starts, ends = study_of(pm25).sites[0].episodes
    assert ((starts - MIDNIGHT) / 900).tolist() == [31, 51]
    assert ((ends - MIDNIGHT) / 900).tolist() == [42, 53]


def test_scores_of_a_record_worked_by_hand():
    day = [MIDNIGHT + number * DAY for number in range(4)]
    trips = [(day[0] + 19 * HOUR, 1000), (day[0] + 20 * HOUR, 0), (day[1] + 21 * HOUR, 1000), (day[2] + 16 * HOUR, 500)]
    held = {"frost": [day[0] + 20 * HOUR, day[3] + 20 * HOUR]}
    record = Record(trips, [(day[0] + 15 * HOUR, day[0] + 23 * HOUR), (day[2], day[2] + HOUR)], held)
    score = study_of(evenings(4)).score([record])
    assert (score.episodes, score.caught, score.met_early, score.false_trips, score.litres) == (4, 2, 1, 1, 2500)
    assert (score.warning_hours, score.lost) == ([5], {"frost": 1})
    assert (score.dust, score.cover) == pytest.approx((4 * 2 * 0.75, 3 / 8), rel=1e-3)


def test_foresight_covers_what_reacting_and_a_schedule_do_not():
    temperature = np.r_[[15.0] * 7 * 96, [0] * 96] + 0.1 * (np.arange(8 * 96) % 2)
    scores = policies(study_of(evenings(8), MIDNIGHT + 3 * DAY, temperature=temperature))
    planned, reactive, daily, matched, best = map(scores.get, (PLANNER, REACTIVE, SCHEDULE, MATCHED, BEST_HOURS))
    assert (planned.episodes, planned.met_early, planned.lost["frost"], planned.false_trips) == (5, 4, 1, 0)
    assert (planned.cover, reactive.cover) == pytest.approx((0.8, 0.8 * 70 / 120), rel=1e-3)
    assert (reactive.caught, reactive.met_early, daily.trips, daily.cover) == (4, 0, 8, 0)
    assert planned.trips == matched.trips == best.trips == 4
    assert (matched.cover, best.cover) == (0, pytest.approx(0.8))


def test_a_round_that_covers_the_episode_saves_its_trip():
    scores = policies(study_of(evenings(3), MIDNIGHT + DAY, {"defaults": {"rounds": [{"hours": "17:00-21:00"}]}}))
    assert (scores[PLANNER].trips, scores[PLANNER].cover) == (2, pytest.approx(1))
    assert (scores[ROUNDS].trips, scores[ROUNDS].cover) == (2, 0)


def test_a_replay_decides_as_live_cycles_do():
    pm25 = np.clip(30 * np.exp(np.cumsum(np.random.default_rng(3).normal(0, 0.12, 300))), 10, 120)
    pm25[200:215] = np.nan
    study = study_of(pm25, MIDNIGHT + DAY)
    values, ahead = study.sites[0].panel.channel("pm25")[0], foresight(study).by_site["road"]
    known = ~np.isnan(values)
    ahead = Ahead(Origins(ahead.origins.rows[known], ahead.origins.columns[known]), ("pm25",), ahead.fields[:, known])
    line = Timeline(MIDNIGHT + DAY)
    line.rows = [{"pm25": value} for value in values[:96]]
    for column in range(96, 300):
        line.run(pm25=values[column], forecast=ahead.fields[0, known[: column + 1].sum() - 1, 0])
    (record,) = study.play(Forecasts({"road": ahead}, [], []))
    assert record.messages.total() == len(line.events) > 3
    assert record.times == sorted(own.time for own in line.passes if own.called and own.state != "cancelled")


def test_one_truck_goes_to_the_site_with_the_priority_within_its_shift():
    sites = {"east": {"latitude": 0, "longitude": 0.3}, "west": {"latitude": 0, "longitude": -0.3, "priority": 3}}
    trucks = {"t": {"depot": "yard", "tank_litres": 8000, "shifts": ["17:00-23:00"]}}
    fleet = {"depots": {"yard": {"latitude": 0, "longitude": 0}}, "trucks": trucks}
    study = study_of(evenings(3), MIDNIGHT + DAY, {"sites": sites, "fleet": fleet}, ("east", "west"))
    records = study.play(foresight(study))
    assert [(score.trips, round(score.cover, 2)) for score in study.scores(records)] == [(0, 0), (2, 1)]
    curves = draw_curves(study, foresight(study), records, [9 * HOUR], [1, 2], no_progress)
    assert [round(score.cover, 2) for _, score in curves.lines[FLEETS]] == [0.5, 1]
    assert curves.lines[PLANNER][0].score.trips < curves.present.trips


def test_the_setting_for_a_budget_keeps_to_it():
    days = [evenings(1) * scale for scale in (1, 1, 2, 1, 2)]
    study = study_of(np.concatenate(days), MIDNIGHT + DAY)
    present = study.score(study.play(foresight(study)))
    fit = fit_budget(study, foresight(study), present, DailyBudget(litres=1000), no_progress)
    again = study.score(study.play(foresight(study), {"min_pass_value": fit.least}))
    assert (present.trips, again.trips, again.cover) == (4, 2, pytest.approx(2.5 / 3.25, rel=0.01))
    assert fit_budget(study, foresight(study), present, DailyBudget(trips=1), no_progress).least is None


def test_a_long_history_is_sampled_by_the_week_and_a_short_log_narrows_it():
    study = study_of(evenings(28))
    assert study.sample(1) == [study]
    assert [(part.start - MIDNIGHT, part.end - part.start) for part in study.sample(0.5)] == [
        (WEEK, WEEK),
        (3 * WEEK, WEEK),
    ]
    part = logged_part(study, {"road": [(MIDNIGHT + 2 * DAY, 1), (MIDNIGHT + 10 * DAY, 1)]})
    assert (part.start, part.end) == (MIDNIGHT, MIDNIGHT + 11 * DAY)
    assert logged_part(study, {"other": [(MIDNIGHT + DAY, 1)]}) is None


def test_a_sweep_is_scored_on_the_same_episodes_and_its_advice_is_valid_configuration():
    study, trials = study_of(evenings(4), MIDNIGHT + DAY), parse_sweeps(["pm25=40,90", "n=4", "λ=2"])
    scores = [study.score(study.play(foresight(study), trial)) for trial in trials]
    assert [(score.episodes, score.met_early) for score in scores] == [(3, 3), (3, 0)]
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


@pytest.mark.parametrize("text", ["", "0", "1,two", "201"])
def test_bad_numbers_of_trucks_say_why(text):
    with pytest.raises(DustcastError, match="from 1 to 200"):
        parse_sizes(text)


def test_the_command_answers_first_and_writes_a_page_and_the_passes(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    air = District(size=2, lanes=0, episodes=(Episode(NOON - DAY),)).readings(NOON - 4 * DAY, NOON, every=900)["air"]
    pq.write_table(air, "air.parquet")
    (tmp_path / "c.toml").write_text('device = "cpu"')
    (tmp_path / "log.csv").write_text(f"site,time,litres\n{air['site'][0]},2026-02-28T13:00Z,7000\n")
    command = ["replay", "air.parquet", "--model", "persistence", "--config", "c.toml", "--log", "log.csv"]
    more = ["--sweep", "k=0.1,0.3", "--budget-trips", "1", "--passes-out", "passes.csv"]
    printed = CliRunner().invoke(build_app(), command + more, catch_exceptions=False).stdout
    answer, passes = printed.splitlines()[1], pd.read_csv("passes.csv")
    assert list(passes) == ["site", "time"] and f"thresholds with {len(passes)} trips" in answer
    assert "with 1 trip and 7 m³ for the passes in your log" in answer and "merely reacting" in answer
    for words in (answer, "fixed rule", "2 trucks", "lost to each hold", "dynamic_k = ", "min_pass_value = "):
        assert words in printed
        assert words in (tmp_path / "replay.html").read_text()
    CliRunner().invoke(build_app(), [*command, *more, "--language", "zh"], catch_exceptions=False)
    names = [*set(air["site"].to_pylist()), "persistence", "min_pass_value", "dynamic_k"]
    assert english_in((tmp_path / "replay.html").read_text(encoding="utf-8"), names) == []
    for mistake, cause in (
        (["--test-from", "2027-01-01"], "nothing to replay"),
        (["--test-from", "2026-03-01"], "no pass of the --log"),
        (["--passes-out", "log.csv"], "would overwrite"),
        (["--passes-out", "passes.txt"], "end its name with .csv"),
    ):
        assert cause in str(CliRunner().invoke(build_app(), command + mistake).exception)


def test_a_replay_fits_the_model_with_its_configured_options():
    panel = District(size=1, lanes=0).panel(NOON - 20 * DAY, NOON)
    latest = []
    for window in (1, 96):
        settings = Settings(model={"name": "moving-average", "options": {"window": window}}, device="cpu")
        [ahead] = make_forecasts(settings, [panel], NOON - DAY, 3, no_progress).by_site.values()
        latest.append(ahead.fields)
    assert not np.allclose(*latest, equal_nan=True)


def real_replay(shared, name, step, zone, start, days):
    """With the forecaster that needs no training."""
    start = datetime.fromisoformat(f"{start}T00:00Z").timestamp()
    settings = on_grid(Settings(model={"name": "recent-pattern"}, device="cpu"), step, zone)
    table = conform(pq.read_table(shared / "data" / name / "air.parquet"), "air")
    panels = [panel.before(start + days * DAY) for panel in panels_from_readings(settings, [("air", table)])]
    study = Study.of(settings, panels, start)
    return study, study.play(make_forecasts(settings, panels, start, 3, no_progress))


def test_really_failed_sensors_call_no_truck(shared):
    study, records = real_replay(shared, "austin-faulty", 15, "America/Chicago", "2020-01-03", 150)
    faulty_buckets = 0
    for history, record in zip(study.sites, records, strict=True):
        faulty = np.any(list(health.faults(history.panel, "pm25").values()), axis=0)[0]
        faulty_buckets += faulty.sum()
        assert not faulty[np.searchsorted(history.panel.ends, record.times) - 1].any()
    assert faulty_buckets > 500


def test_road_dust_in_stockholm_gives_alerts_and_trucks(shared):
    study, records = real_replay(shared, "stockholm", 60, "Europe/Stockholm", "2011-03-31", 90)
    assert study.score(records).caught > study.score(records).episodes / 2 > 5


def test_a_jaipur_winter_is_a_few_messages_a_day(shared):
    study, records = real_replay(shared, "jaipur", 15, "Asia/Kolkata", "2025-12-01", 5)
    assert all(score.messages / score.site_days < 9 for score in study.scores(records))


def test_stored_history_is_scored_beside_the_passes_that_are_done(tmp_path, service, redis_url):
    air = District(size=1, lanes=0, episodes=(Episode(NOON - DAY),)).readings(NOON - 4 * DAY, NOON, every=900)["air"]
    service.runtime.import_readings([("air", air)])
    for hour, litres in ((13, 7000), (16, 2000), (19, 5000)):
        made = {"at": f"2026-02-28T{hour}:00:00Z", "litres": litres}
        last = service.http.post(f"/v1/sites/{air['site'][0]}/passes", json=made).raise_for_status().json()
    service.http.post(f"/v1/passes/{last['id']}/undo").raise_for_status()
    command = ["replay", "--model", "persistence", "--no-curves", "--out", str(tmp_path / "replay.html")]
    where = ["--data-dir", str(service.runtime.settings.data_dir)]
    done = CliRunner().invoke(
        build_app(), command + where, env={"DUSTCAST_REDIS_URL": redis_url}, catch_exceptions=False
    )
    assert "with 2 trips and 9 m³" in done.stdout
