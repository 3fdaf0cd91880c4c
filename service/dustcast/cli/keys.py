"""dustcast keys"""

from typing import Annotated, Literal

import typer

from dustcast.cli.options import Opened, with_runtime
from dustcast_models.errors import DustcastError

app = typer.Typer()
keys = typer.Typer(no_args_is_help=True)
app.add_typer(keys, name="keys", help="Create, list and revoke API keys.")

KeyRole = Literal["gateway", "read", "operator", "truck", "tracker"]
_ROLES = (
    "gateway posts readings; read looks; operator also works alerts; truck works one route; tracker posts positions."
)


@keys.command()
@with_runtime
def create(
    runtime: Opened,
    role: Annotated[KeyRole, typer.Option(help=_ROLES)],
    name: Annotated[str, typer.Option(help="Whose it is. An operator's name is recorded with each action.")] = "",
    sites: Annotated[
        list[str] | None, typer.Option("--site", help="A site that a gateway may write. Repeat it.")
    ] = None,
    any_site: Annotated[bool, typer.Option("--any-site", help="Let a gateway write every site.")] = False,
    truck: Annotated[str | None, typer.Option(help="The truck whose key it is.")] = None,
) -> None:
    """Make a key and print it. Only its hash is kept, so it cannot be shown again."""
    from dustcast.operations.routes import fleet_of

    if role == "gateway" and bool(sites) == any_site:
        raise DustcastError("a gateway key needs either its sites (--site ID, repeated) or --any-site")
    if role != "gateway" and sites:
        raise DustcastError("only gateway keys can be limited to sites")
    if (role == "truck") != (truck is not None):
        raise DustcastError("--truck goes with --role truck, which needs it")
    if truck is not None:
        fleet_of(runtime, truck)
    if not name.isprintable() or len(name) > 100:
        raise DustcastError("a key's name must be printable, and at most 100 characters")
    runtime.make_data_dir()
    key, access = runtime.keys.create(
        name or truck or role, role, frozenset(sites) if sites else None, runtime.clock(), truck
    )
    typer.echo(f"Made the {role} key with id {access.id}. It is shown only this once:", err=True)
    typer.echo(key)


@keys.command("list")
@with_runtime
def list_keys(runtime: Opened) -> None:
    """Show each key's id, role, and sites or truck."""
    from dustcast.core.clock import iso
    from dustcast.core.render.tables import Table, print_table

    rows = [
        [key.id, key.role, key.name, key.truck or ", ".join(sorted(key.sites or ["(any)"])), iso(int(key.created_at))]
        for key in runtime.keys.all()
    ]
    print_table(Table(["id", "role", "name", "sites or truck", "created"], rows))


@keys.command()
@with_runtime
def revoke(
    runtime: Opened, key_id: Annotated[str, typer.Argument(metavar="ID", help="From `dustcast keys list`.")]
) -> None:
    """Stop a key from working, at once."""

    runtime.keys.revoke(key_id)
    typer.echo(f"Revoked {key_id}.")
