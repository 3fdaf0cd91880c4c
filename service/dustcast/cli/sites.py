"""dustcast sites"""

from pathlib import Path
from typing import Annotated, Literal

import typer

from dustcast.cli.options import BY, Opened, explained, with_redis, with_runtime
from dustcast.cli.read_options import reads_files
from dustcast.core.positions import Datum
from dustcast.readings.files.options import ReadOptions

app = typer.Typer()
sites = typer.Typer(no_args_is_help=True)
app.add_typer(sites, name="sites", help="Look into sites, and import, rename, retire, delete or correct them.")

Site = Annotated[str, typer.Argument(metavar="SITE")]

_TIME = "A date or an ISO 8601 time, in the site's zone unless it has an offset; or `now`."


@sites.command("list")
@with_redis
def list_sites(runtime: Opened) -> None:
    """Show every site.

    That includes those that are retired, have had all their readings refused, or were imported and have sent nothing.
    """
    from dustcast.cli.site_tables import site_list
    from dustcast.core.render.tables import print_table

    print_table(site_list(runtime))


@sites.command()
@with_redis
def show(
    runtime: Opened,
    site: Site,
    as_json: Annotated[bool, typer.Option("--json", help="Print what the API gives.")] = False,
) -> None:
    """Show how a site's readings are arriving.

    It gives the rate per lane, clock offset, upload delay, unknown fields, rejections and exclusions.
    """
    from dustcast.cli.site_tables import diagnostic_tables
    from dustcast.core.render.tables import print_table
    from dustcast.operations.sites.diagnostics import diagnose

    found = diagnose(runtime, site)
    if as_json:
        typer.echo(found.model_dump_json(indent=2, by_alias=True))
        return
    for table in diagnostic_tables(found):
        print_table(table)


@sites.command()
@with_redis
def rejections(runtime: Opened, limit: Annotated[int, typer.Option(min=1)] = 50) -> None:
    """Show what was lately refused, at any site or at none."""
    from dustcast.cli.site_tables import rejection_table
    from dustcast.core.render.tables import print_table
    from dustcast.operations.sites.diagnostics import recent_rejections

    print_table(rejection_table(recent_rejections(runtime, limit)))


@sites.command("import")
@with_runtime
@reads_files
def import_sites(
    runtime: Opened,
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A spreadsheet with a row for each site.")],
    reading: ReadOptions,
    datum: Annotated[
        Datum | None, typer.Option(help="What the positions are in. [default: as the file says, or defaults.datum]")
    ] = None,
) -> None:
    """Store sites' names, positions, groups, thresholds and devices.

    All of the file is stored, or none. An empty cell changes nothing.
    """
    from dustcast.core.identity import printable
    from dustcast.operations.sites.configure import configure
    from dustcast.readings.files.site_table import read_site_table
    from dustcast.server.settings_review import factory_passwords

    table = read_site_table(file, reading, runtime.settings, datum)
    # The list may well come before the service's first start.
    runtime.make_data_dir()
    with runtime.redis_running():
        altered = configure(runtime, table.sites, BY)
    typer.echo("\n".join(printable(f"  {note}") for note in table.notes))
    for warning in factory_passwords(runtime.site_edits.load().over(runtime.current.configured)):
        typer.echo(printable(f"warning: {warning}"), err=True)
    typer.echo(f"Sites read: {len(table.sites):,}. Changed: {len(altered):,}, in {runtime.settings.data_dir}")


@sites.command()
@with_redis
def unset(
    runtime: Opened, site: Site, names: Annotated[list[str], typer.Argument(metavar="SETTING...", help="Such as name.")]
) -> None:
    """Take away a site's stored settings, so that those of the configuration file apply."""
    from dustcast.operations.sites.configure import configure
    from dustcast_models.errors import DustcastError

    if not configure(runtime, {site: dict.fromkeys(names)}, BY):
        raise DustcastError(f"{site} has no stored {' or '.join(names)}")
    typer.echo(f"Unset {', '.join(names)} for {site}.")


@sites.command()
@with_redis
def rename(
    runtime: Opened,
    site: Site,
    new: Annotated[str, typer.Argument(metavar="NEW")],
    merge: Annotated[bool, typer.Option("--merge", help="Let NEW be an existing site. Cannot be undone.")] = False,
) -> None:
    """Give a site another id. Readings that are still sent under the old one follow it."""
    from dustcast.operations.sites import edits

    edits.rename(runtime, site, new, BY, merge=merge)
    typer.echo(f"Renamed {site} to {new}.")
    if site in runtime.current.configured.sites:
        typer.echo(f"The configuration still has a table for {site}; it applies to {new} until that has its own.")


@sites.command()
@with_redis
def release(runtime: Opened, name: Annotated[str, typer.Argument(metavar="OLD")]) -> None:
    """Free a renamed site's old id.

    Readings sent under it then make a site of their own.
    """
    from dustcast.operations.sites import edits

    edits.release(runtime, name, BY)
    typer.echo(f"Released {name}.")


@sites.command()
@with_redis
def retire(runtime: Opened, site: Site) -> None:
    """Take a site out of service, keeping its history."""
    from dustcast.operations.sites import edits

    edits.set_retired(runtime, site, True, BY)
    typer.echo(f"Retired {site}. `dustcast sites restore` brings it back.")


@sites.command()
@with_redis
def restore(runtime: Opened, site: Site) -> None:
    """Bring a retired site back."""
    from dustcast.operations.sites import edits

    edits.set_retired(runtime, site, False, BY)
    typer.echo(f"Restored {site}.")


@sites.command()
@with_runtime
def delete(
    runtime: Opened, site: Site, yes: Annotated[bool, typer.Option("--yes", help="Do not ask.")] = False
) -> None:
    """Remove a site for good.

    Its readings, buckets, forecasts and alerts go with it.
    """
    from dustcast.operations.sites import edits

    if not yes:
        typer.confirm(f"Delete every record of {site}? This cannot be undone.", abort=True)
    with runtime.redis_running():
        edits.delete(runtime, site, BY)
    typer.echo(f"Deleted {site}. A device that goes on sending creates it anew.")


@sites.command()
@with_redis
def maintenance(runtime: Opened, site: Site, state: Literal["on", "off"]) -> None:
    """Start or end maintenance.

    During it, the site gets no truck.
    """
    from dustcast.operations.sites import edits

    edits.set_maintenance(runtime, site, state == "on", BY)
    typer.echo(f"Maintenance is {state} for {site}.")


@sites.command()
@with_redis
def exclude(
    runtime: Opened,
    site: Site,
    start: Annotated[str, typer.Option("--from", help=_TIME)],
    channels: Annotated[list[str] | None, typer.Argument(metavar="[CHANNEL]...", help="By default, all.")] = None,
    end: Annotated[str | None, typer.Option("--to", help="Likewise. By default it has no end.")] = None,
    reason: Annotated[str, typer.Option(help="Kept with the exclusion.")] = "",
) -> None:
    """Disregard channels for a period.

    They are left out of buckets, forecasts, alerts and training. Raw readings stay.
    """
    from dustcast.core.clock import iso
    from dustcast.operations.sites import edits
    from dustcast.settings.devices import Exclusion

    times = {name: iso(runtime.clock()) if text == "now" else text for name, text in (("from", start), ("to", end))}
    with explained("bad exclusion"):
        exclusion = Exclusion.model_validate(times | {"reason": reason} | ({"channels": channels} if channels else {}))
    number = edits.exclude(runtime, site, exclusion, BY)
    typer.echo(f"Made exclusion {number} of {site}. `dustcast sites include` undoes it.")


@sites.command()
@with_redis
def include(
    runtime: Opened,
    site: Site,
    number: Annotated[int, typer.Argument(metavar="NUMBER", help="From `dustcast sites show`.")],
) -> None:
    """Undo an exclusion."""
    from dustcast.operations.sites import edits

    edits.include(runtime, site, number, BY)
    typer.echo(f"Undid exclusion {number} of {site}.")
