"""`dustcast export`."""

from pathlib import Path
from typing import Annotated

import typer

from dustcast.cli.options import Opened, chosen_timezone, with_runtime
from dustcast.readings.files.options import Exportable
from dustcast_models.errors import DustcastError

app = typer.Typer()


@app.command()
@with_runtime
def export(
    runtime: Opened,
    table: Annotated[Exportable, typer.Argument(help="air and traffic are raw readings.")],
    out: Annotated[Path, typer.Option(help="The .csv or .parquet file to write.")],
    site: Annotated[list[str] | None, typer.Option(help="A site to include. Repeatable. [default: all]")] = None,
    start: Annotated[str | None, typer.Option("--from", help="A date or time, such as 2026-03-01.")] = None,
    end: Annotated[str | None, typer.Option("--to", help="The date or time to stop before.")] = None,
    timezone: Annotated[str | None, typer.Option(help="The zone of --from and --to. [default: the sites' own]")] = None,
) -> None:
    """Write readings, buckets, forecasts, alerts or passes to a file."""
    from contextlib import nullcontext

    from dustcast.core.render.table_files import format_of, write_tables
    from dustcast.core.times import parse_option
    from dustcast.operations.export import export as export_tables
    from dustcast.settings.zones import zone_of

    format_of(out)
    settings = runtime.settings
    if settings.storage_url is None and not settings.data_dir.is_dir():
        raise DustcastError(f"there is no data in {settings.data_dir}; check --data-dir")
    zone = chosen_timezone(timezone or zone_of(settings, site or ()), settings)
    since = None if start is None else parse_option("--from", start, zone)
    until = None if end is None else parse_option("--to", end, zone)
    # Open alerts and passes are kept in Redis alone.
    with runtime.redis_running() if table in ("alerts", "passes") else nullcontext():
        schema, tables = export_tables(runtime, table, site or (), since, until)
        rows = write_tables(out, tables, schema)
    typer.echo(f"Wrote {rows:,} rows to {out}")
