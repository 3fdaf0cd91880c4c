"""dustcast hj212"""

from typing import Annotated

import typer

from dustcast.cli.options import BY, Opened, explained, with_redis
from dustcast.cli.read_options import pairs_of

app = typer.Typer()
hj212 = typer.Typer(no_args_is_help=True)
app.add_typer(hj212, name="hj212", help="List the HJ 212 monitors that were refused, and adopt them.")

Device = Annotated[str, typer.Argument(metavar="MN")]


@hj212.command()
@with_redis
def unknown(runtime: Opened) -> None:
    """Show the monitors that were lately refused, and what they sent."""
    from dustcast.core.clock import iso
    from dustcast.core.render.tables import Table, print_table
    from dustcast.operations.sites.monitors import refused_monitors

    rows = [
        [
            *(each.mn, each.cause.replace("_", " "), each.site, each.address, iso(each.last_at.timestamp())),
            " ".join(f"{name}={value:g}" for name, value in each.values.items()) or "encrypted" * each.encrypted,
            " ".join(f"{name}={unit}" for name, unit in each.likely_units.items()),
        ]
        for each in refused_monitors(runtime)
    ]
    note = "`dustcast hj212 adopt MN --site ID` lets one in; give it any likely units with --unit."
    print_table(Table(["MN", "cause", "site", "address", "last heard", "as sent", "likely units"], rows, note=note))


@hj212.command()
@with_redis
def adopt(
    runtime: Opened,
    device: Device,
    site: Annotated[str, typer.Option(help="The site that it is to write. It need not exist yet.")],
    password: Annotated[str | None, typer.Option(help="[default: the one that it last sent]")] = None,
    key: Annotated[str | None, typer.Option(help="Its SM4 key, if it encrypts.")] = None,
    units: Annotated[
        list[str] | None, typer.Option("--unit", metavar="CHANNEL=UNIT", help="Such as pm10=ug/m3. Repeat it.")
    ] = None,
    replace: Annotated[bool, typer.Option("--replace", help="Take the place of the site's present monitor.")] = False,
) -> None:
    """Let a monitor write a site."""
    from dustcast.operations.sites import monitors

    stated = pairs_of(units, "--unit")
    with explained("bad adoption"):
        adoption = monitors.Adoption(site=site, password=password, key=key, units=stated, replace=replace)
    monitors.adopt(runtime, device, adoption, BY)
    typer.echo(f"Adopted {device}. `dustcast sites show {adoption.site}` shows its readings arrive.")


@hj212.command()
@with_redis
def release(runtime: Opened, device: Device) -> None:
    """Undo an adoption. The site keeps its history."""
    from dustcast.operations.sites import monitors

    monitors.release(runtime, device, BY)
    typer.echo(f"Released {device}.")
