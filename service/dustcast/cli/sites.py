"""dustcast sites"""

from collections.abc import Iterator
from contextlib import contextmanager
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from dustcast.cli.options import Config, DataDir

if TYPE_CHECKING:
    from dustcast.operations.runtime import Runtime

app = typer.Typer()
sites = typer.Typer(no_args_is_help=True)
app.add_typer(sites, name="sites", help="Look into sites, and rename, retire, delete or correct them.")

Site = Annotated[str, typer.Argument(metavar="SITE")]
_BY = "the command line"
_TIME = "A date or an ISO 8601 time, in the site's zone unless it has an offset; or `now`."


class Switch(StrEnum):
    ON = "on"
    OFF = "off"


@contextmanager
def _opened(config: Path | None, data_dir: Path | None) -> Iterator["Runtime"]:
    from dustcast.operations.runtime import Runtime

    runtime = Runtime.for_command(config, data_dir)
    with runtime.redis_running():
        yield runtime


@sites.command("list")
def list_sites(config: Config = None, data_dir: DataDir = None) -> None:
    """Show every site.

    That includes those that are retired or have had all their readings refused.
    """
    from dustcast.cli.site_tables import site_list
    from dustcast.core.render.tables import print_table

    with _opened(config, data_dir) as runtime:
        print_table(site_list(runtime))


@sites.command()
def show(
    site: Site,
    as_json: Annotated[bool, typer.Option("--json", help="Print what the API gives.")] = False,
    config: Config = None,
    data_dir: DataDir = None,
) -> None:
    """Show how a site's readings are arriving.

    It gives the rate per lane, clock offset, upload delay, unknown fields, rejections and exclusions.
    """
    from dustcast.cli.site_tables import diagnostic_tables
    from dustcast.core.render.tables import print_table
    from dustcast.operations.sites.diagnostics import diagnose

    with _opened(config, data_dir) as runtime:
        found = diagnose(runtime, site)
    if as_json:
        typer.echo(found.model_dump_json(indent=2, by_alias=True))
        return
    for table in diagnostic_tables(found):
        print_table(table)


@sites.command()
def rejections(
    limit: Annotated[int, typer.Option(min=1)] = 50, config: Config = None, data_dir: DataDir = None
) -> None:
    """Show what was lately refused, at any site or at none."""
    from dustcast.cli.site_tables import rejection_table
    from dustcast.core.render.tables import print_table
    from dustcast.operations.sites.diagnostics import recent_rejections

    with _opened(config, data_dir) as runtime:
        print_table(rejection_table(recent_rejections(runtime, limit)))


@sites.command()
def rename(
    site: Site,
    new: Annotated[str, typer.Argument(metavar="NEW")],
    merge: Annotated[bool, typer.Option("--merge", help="Let NEW be an existing site. Cannot be undone.")] = False,
    config: Config = None,
    data_dir: DataDir = None,
) -> None:
    """Give a site another id. Readings that are still sent under the old one follow it."""
    from dustcast.operations.sites import edits

    with _opened(config, data_dir) as runtime:
        edits.rename(runtime, site, new, _BY, merge=merge)
    typer.echo(f"Renamed {site} to {new}.")
    if site in runtime.current.configured.sites:
        typer.echo(f"The configuration still has a table for {site}; it applies to {new} until that has its own.")


@sites.command()
def release(
    name: Annotated[str, typer.Argument(metavar="OLD")], config: Config = None, data_dir: DataDir = None
) -> None:
    """Free a renamed site's old id.

    Readings sent under it then make a site of their own.
    """
    from dustcast.operations.sites import edits

    with _opened(config, data_dir) as runtime:
        edits.release(runtime, name, _BY)
    typer.echo(f"Released {name}.")


@sites.command()
def retire(site: Site, config: Config = None, data_dir: DataDir = None) -> None:
    """Take a site out of service, keeping its history."""
    from dustcast.operations.sites import edits

    with _opened(config, data_dir) as runtime:
        edits.set_retired(runtime, site, True, _BY)
    typer.echo(f"Retired {site}. `dustcast sites restore` brings it back.")


@sites.command()
def restore(site: Site, config: Config = None, data_dir: DataDir = None) -> None:
    """Bring a retired site back."""
    from dustcast.operations.sites import edits

    with _opened(config, data_dir) as runtime:
        edits.set_retired(runtime, site, False, _BY)
    typer.echo(f"Restored {site}.")


@sites.command()
def delete(
    site: Site,
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask.")] = False,
    config: Config = None,
    data_dir: DataDir = None,
) -> None:
    """Remove a site for good.

    Its readings, buckets, forecasts and alerts go with it.
    """
    from dustcast.operations.sites import edits

    if not yes:
        typer.confirm(f"Delete every record of {site}? This cannot be undone.", abort=True)
    with _opened(config, data_dir) as runtime:
        edits.delete(runtime, site, _BY)
    typer.echo(f"Deleted {site}. A device that goes on sending creates it anew.")


@sites.command()
def maintenance(site: Site, state: Switch, config: Config = None, data_dir: DataDir = None) -> None:
    """Start or end maintenance.

    During it, the site gets no truck.
    """
    from dustcast.operations.sites import edits

    with _opened(config, data_dir) as runtime:
        edits.set_maintenance(runtime, site, state is Switch.ON, _BY)
    typer.echo(f"Maintenance is {state.value} for {site}.")


@sites.command()
def exclude(
    site: Site,
    start: Annotated[str, typer.Option("--from", help=_TIME)],
    channels: Annotated[list[str] | None, typer.Argument(metavar="[CHANNEL]...", help="By default, all.")] = None,
    end: Annotated[str | None, typer.Option("--to", help="Likewise. By default it has no end.")] = None,
    reason: Annotated[str, typer.Option(help="Kept with the exclusion.")] = "",
    config: Config = None,
    data_dir: DataDir = None,
) -> None:
    """Disregard channels for a period.

    They are left out of buckets, forecasts, alerts and training. Raw readings stay.
    """
    from pydantic import ValidationError

    from dustcast.core.clock import iso
    from dustcast.operations.sites import edits
    from dustcast.settings.devices import Exclusion
    from dustcast.settings.load import explain
    from dustcast_models.errors import DustcastError

    with _opened(config, data_dir) as runtime:
        times = {name: iso(runtime.clock()) if text == "now" else text for name, text in (("from", start), ("to", end))}
        try:
            exclusion = Exclusion.model_validate(
                times | {"reason": reason} | ({"channels": channels} if channels else {})
            )
        except ValidationError as error:
            raise DustcastError(f"bad exclusion:\n{explain(error)}") from None
        number = edits.exclude(runtime, site, exclusion, _BY)
    typer.echo(f"Made exclusion {number} of {site}. `dustcast sites include` undoes it.")


@sites.command()
def include(
    site: Site,
    number: Annotated[int, typer.Argument(metavar="NUMBER", help="From `dustcast sites show`.")],
    config: Config = None,
    data_dir: DataDir = None,
) -> None:
    """Undo an exclusion."""
    from dustcast.operations.sites import edits

    with _opened(config, data_dir) as runtime:
        edits.include(runtime, site, number, _BY)
    typer.echo(f"Undid exclusion {number} of {site}.")
