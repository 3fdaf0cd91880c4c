"""Backtests, replays and the effect of watering, on DataFrames."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import date
from typing import Unpack

import pandas as pd
import pyarrow as pa

from dustcast.analysis.backtest import backtest_tables
from dustcast.analysis.effect import check_pollutants, effects_as_json, logged_effects
from dustcast.analysis.frames.inputs import Beside, Data, File, as_files, load_panels, settings_from
from dustcast.analysis.replay.baselines import parse_schedule
from dustcast.analysis.replay.log import read_log
from dustcast.analysis.replay.report import replay_report
from dustcast.analysis.replay.run import Request, run_replay
from dustcast.core.render.page import Report
from dustcast.core.times import parse_option
from dustcast.readings.files.options import ReadOptions
from dustcast.readings.files.pass_log import read_pass_log
from dustcast.settings.load import Settings
from dustcast_models.evaluation.backtest import FORECASTS
from dustcast_models.modelling.forecaster import no_progress

_SCORES = ("cover", "trips", "litres", "episodes", "met_early", "caught", "false_trips", "messages")


@dataclass(frozen=True)
class Replayed:
    """`policies` has a row for each way of sending trucks, and `passes` those that dustcast would have sent."""

    summary: str
    policies: pd.DataFrame
    passes: pd.DataFrame = field(repr=False)
    _report: Report = field(repr=False)

    def to_html(self) -> str:
        """The page that `dustcast replay` writes."""
        return self._report.html()


def backtest(
    air: Data,
    test_from: str | date,
    *,
    model: str | None = None,
    step_minutes: int | None = None,
    timezone: str | None = None,
    leads: Sequence[int] | None = None,
    seed: int = 0,
    config: File | None = None,
    **beside: Unpack[Beside],
) -> pd.DataFrame:
    """Fits before `test_from`, and forecasts from every origin after it. `leads` are in minutes."""
    settings = settings_from(config, step_minutes, timezone).with_model(model)
    start, wanted = _start(test_from, settings), None if leads is None else ",".join(map(str, leads))
    settings, panels = load_panels(settings, air, beside)
    tables = backtest_tables(settings, panels, start, wanted, seed, no_progress)
    frame: pd.DataFrame = pa.concat_tables([FORECASTS.empty_table(), *tables]).to_pandas()
    return frame


def replay(
    air: Data,
    test_from: str | date | None = None,
    *,
    model: str | None = None,
    step_minutes: int | None = None,
    timezone: str | None = None,
    schedule: Sequence[str] | None = None,
    log: Data | None = None,
    curves: bool = False,
    config: File | None = None,
    **beside: Unpack[Beside],
) -> Replayed:
    """Runs the service's planner on history, beside a daily `schedule`, your `log` of passes and merely reacting.

    With `curves`, the page also draws cover against trips, which takes a dozen more replays.
    """
    settings = settings_from(config, step_minutes, timezone).with_model(model)
    with as_files(log=log) as files:
        request = Request(
            start=None if test_from is None else _start(test_from, settings),
            schedule=None if schedule is None else parse_schedule(",".join(schedule)),
            log=read_log(files["log"], ReadOptions(), settings) if files else None,
            curves=curves,
        )
    replayed = run_replay(*load_panels(settings, air, beside), request)
    scores = {policy: replayed.study.score(records) for policy, records in replayed.records.items()}
    policies = pd.DataFrame(
        [[getattr(score, name) for name in _SCORES] for score in scores.values()],
        index=pd.Index(list(scores), name="policy"),
        columns=_SCORES,
    )
    report = replay_report(replayed)
    return Replayed(report.summary, policies, replayed.passes().to_pandas(), report)


def effect(
    air: Data,
    passes: Data,
    *,
    pollutants: Sequence[str] | None = None,
    step_minutes: int | None = None,
    timezone: str | None = None,
    seed: int = 0,
    config: File | None = None,
) -> pd.DataFrame:
    """A row for each pollutant: its change over the 3 h after a pass, in percent, with a 95% interval.

    Where the data cannot tell, the figures are NaN and `message` says why.
    """
    check_pollutants(pollutants)
    settings = settings_from(config, step_minutes, timezone)
    with as_files(passes=passes) as files:
        log = read_pass_log(files["passes"], ReadOptions(), settings)
    effects = logged_effects(*load_panels(settings, air, {}), log, pollutants, seed, warnings.warn)
    frame = pd.DataFrame.from_dict(effects_as_json(effects), orient="index").rename_axis("pollutant")
    return frame.astype(dict.fromkeys(("change_percent", "low", "high"), float))


def _start(test_from: str | date, settings: Settings) -> float:
    return parse_option("--test-from", str(test_from), settings.defaults.grid.timezone)
