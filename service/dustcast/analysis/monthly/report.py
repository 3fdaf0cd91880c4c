"""A month's report, as a page and as a workbook, in the language being spoken."""

from collections.abc import Collection
from dataclasses import dataclass, replace

from dustcast.analysis.monthly import air_tables, summary, work_tables
from dustcast.analysis.monthly.days import day_figures, day_table
from dustcast.analysis.monthly.gather import Findings, gather
from dustcast.analysis.monthly.month import Month
from dustcast.analysis.monthly.standards import in_force
from dustcast.core.render.page import Part, Report, Topics
from dustcast.core.render.tables import Table, cell_text
from dustcast.core.render.workbook import workbook_of
from dustcast.core.words import formats, say
from dustcast.operations.runtime import Runtime
from dustcast.settings.report import StandardName
from dustcast.settings.zones import zone_of
from dustcast_models.errors import DustcastError
from dustcast_models.modelling.forecaster import Progress, no_progress


@dataclass(frozen=True)
class MonthRequest:
    """By default: the last month with readings that has ended, every site, and the configured zone and standard."""

    month: str | None = None
    sites: Collection[str] = ()
    timezone: str | None = None
    standard: StandardName | None = None


def find(runtime: Runtime, request: MonthRequest, progress: Progress = no_progress) -> Findings:
    settings, now = runtime.settings, runtime.clock()
    zone = request.timezone or zone_of(settings, request.sites)
    if request.month is not None:
        month = Month.named(request.month, zone, now)
    elif extent := runtime.training_history.extent():
        month = Month.latest(extent, zone, now)
    else:
        raise DustcastError(say("there are no readings to report on"))
    standard = in_force(request.standard or settings.report.standard, month.first_day)
    # Open alerts and passes are kept in Redis.
    with runtime.redis_running():
        return gather(runtime, month, standard, request.sites, progress)


def as_report(findings: Findings) -> Report:
    overview = _tenths(air_tables.overview_table(findings) if findings.measured else None)
    first = Part(say("Summary"), [Topics(summary.paragraphs(findings)), *overview, *day_figures(findings)], alone=True)
    facts = {name: cell_text(value, 1) for name, value in summary.facts(findings).items()}
    return Report(_title(findings), _scope(findings), [first, *_details(findings)], facts)


def as_workbook(findings: Findings) -> bytes:
    note = "\n".join([_title(findings), _scope(findings), *summary.paragraphs(findings).values()])
    period = [(say("First day"), findings.month.days[0]), (say("Last day"), findings.month.days[-1])]
    tables = [
        Table([say("Figure"), say("Value")], [*period, *summary.facts(findings).items()], say("Summary"), note),
        air_tables.overview_table(findings),
        *(block for part in _details(findings) for block in part.blocks if isinstance(block, Table)),
        day_table(findings),
    ]
    return workbook_of([*tables, work_tables.pass_table(findings)] if findings.work.on_record else tables)


def _details(findings: Findings) -> list[Part]:
    work = findings.work
    watering = [work_tables.truck_table(work)] if work.on_record else []
    answers = [work_tables.response_table(work), work_tables.alert_table(work)] if work.served else []
    tables: dict[str, list[Table | None]] = {
        say("Air"): [air_tables.pollutant_table(findings, place) for place in findings.measured],
        say("Watering"): [*watering, work_tables.hold_table(work), *answers],
        say("Effect of watering"): [air_tables.effect_table(findings)],
        say("Forecasts"): [air_tables.skill_table(findings)],
        say("Sites"): [work_tables.site_table(findings)],
    }
    return [Part(title, blocks) for title, own in tables.items() if (blocks := _tenths(*own))]


def _tenths(*tables: Table | None) -> list[Table]:
    """Those that there are, with one decimal throughout, so that their columns can be read down."""
    return [replace(table, decimals=1) for table in tables if table]


def _title(findings: Findings) -> str:
    if findings.month.whole:
        return say("Dust report: {month}", month=findings.month.name)
    return say("Dust report: {month}, so far", month=findings.month.name)


def _scope(findings: Findings) -> str:
    month = findings.month
    first, last = (formats.day(month.days[end]) for end in (0, -1))
    return say("From {first} to {last}, in the time zone {zone}.", first=first, last=last, zone=month.timezone)
