"""`dustcast effect`."""

from pathlib import Path
from typing import Annotated

import typer

from dustcast.cli.options import LanguageOption, Opened, Seed, check_output, with_runtime
from dustcast.cli.read_options import reads_files
from dustcast.cli.sources import read_measured
from dustcast.readings.files.options import ReadOptions
from dustcast_models.errors import DustcastError

app = typer.Typer()


@app.command()
@with_runtime
@reads_files
def effect(
    runtime: Opened,
    reading: ReadOptions,
    files: Annotated[
        list[Path] | None, typer.Argument(metavar="[AIR...]", help="Of every site. By default, stored history.")
    ] = None,
    passes: Annotated[
        Path | None, typer.Option(help="A table of site and time. [default: the service's confirmed passes]")
    ] = None,
    out: Annotated[Path | None, typer.Option(help="A JSON file for the figures.")] = None,
    pollutant: Annotated[
        list[str] | None, typer.Option(help="A pollutant, such as no2. Repeatable. [default: pm25, pm10 and tsp]")
    ] = None,
    step: Annotated[int | None, typer.Option(help="15 or 60 minutes. [default: the sites' own]")] = None,
    seed: Seed = 0,
    language: LanguageOption = "en",
) -> None:
    """Estimate what passes did to the air in the 3 h after them.

    It gives no estimate if the data cannot tell, or if made-up passes show an effect too.
    """
    import json
    from functools import partial

    from dustcast.analysis.effect import (
        check_pollutants,
        describe_effect,
        effects_as_json,
        logged_effects,
        require_effects,
        stored_effects,
        stored_panels,
    )
    from dustcast.buckets.history_panels import on_grid
    from dustcast.core.words import speaking
    from dustcast.readings.files.pass_log import beside_readings, read_pass_log

    # Mistakes in the options are reported before the slow part.
    if files and not passes:
        raise DustcastError("a file of readings needs --passes, a table of the site and time of each pass")
    if step and not files:
        raise DustcastError("--step goes with a file of readings; stored history has its own")
    check_pollutants(pollutant)
    if out:
        check_output("--out", out, [*(files or ()), passes])

    settings = on_grid(runtime.settings, step, reading.timezone) if files else runtime.settings
    table = read_pass_log(passes, beside_readings(reading), settings) if passes else None
    if files:
        panels, unsampled = read_measured(settings, files, reading), set[str]()
    else:
        panels, unsampled = stored_panels(runtime, table, seed, pollutant)
    if table is None:
        effects = require_effects(stored_effects(runtime, panels, pollutant, seed), pollutant)
    else:
        effects = logged_effects(settings, panels, table, pollutant, seed, partial(typer.echo, err=True), unsampled)
    with speaking(language):
        typer.echo("\n\n".join(describe_effect(name, own) for name, own in effects.items()))
        if out:
            out.write_text(json.dumps(effects_as_json(effects), indent=2, ensure_ascii=False) + "\n", encoding="utf-8")
            typer.echo(f"\nWrote {out}")
