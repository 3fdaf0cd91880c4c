"""dustcast backup, dustcast restore and dustcast check"""

from pathlib import Path
from typing import Annotated

import typer

from dustcast.cli.options import Opened, with_runtime
from dustcast_models.errors import DustcastError

app = typer.Typer()


@app.command()
@with_runtime
def backup(
    runtime: Opened, file: Annotated[Path, typer.Argument(dir_okay=False, help="The ZIP file to write.")]
) -> None:
    """Save readings, alerts, models and keys in one file.

    The service need not be stopped. An earlier backup is replaced only by one that has been verified.
    """
    from dustcast.operations.backup import back_up

    files = back_up(runtime, file)
    typer.echo(f"Saved Redis and {files:,} files in {file} ({file.stat().st_size / 1e6:,.1f} MB). Keep it private.")


@app.command()
@with_runtime
def restore(
    runtime: Opened,
    file: Annotated[Path, typer.Argument(exists=True, dir_okay=False, help="A file from `dustcast backup`.")],
    without_keys: Annotated[bool, typer.Option("--without-keys", help="Leave out every key, the admin's too.")] = False,
) -> None:
    """Fill a stopped, empty service from a backup, and list the keys that work again."""
    from dustcast.core.clock import iso
    from dustcast.operations.backup import listed
    from dustcast.operations.restore import restore

    done = restore(runtime, file, with_keys=not without_keys)
    hours = max(runtime.clock() - done.made_at, 0) / 3600
    age = f"{hours:.1f} hours" if hours < 48 else f"{hours / 24:.0f} days"
    typer.echo(f"Restored Redis and {done.files:,} files as they were at {iso(int(done.made_at))}, {age} ago.")
    keys = [f"{key.id}  {key.role}  {key.name}" for key in done.keys]
    keys += [f"the admin key in {runtime.admin_key_file}; delete that file to get a new one"] if done.admin_key else []
    if keys:
        typer.echo(f"These keys work again, even if they were revoked since (`dustcast keys revoke`):{listed(keys)}")
    if done.revoked:
        typer.echo(f"Keys that were left out, because they have been revoked here: {done.revoked}.")
    if done.lost:
        raise DustcastError(f"these files were damaged when they were saved:{listed(done.lost)}\nRun `dustcast check`.")
    typer.echo("Start the service with `dustcast serve`.")


@app.command()
@with_runtime
def check(
    runtime: Opened,
    clear: Annotated[bool, typer.Option("--clear", help="Then accept any loss, and delete the damaged files.")] = False,
) -> None:
    """Verify every stored file, and repair what can be rebuilt.

    The service need not be stopped. The command fails if anything is lost.
    """
    from dustcast.operations.backup import listed
    from dustcast.operations.check import check

    files, damage = check(runtime, clear=clear)
    typer.echo(f"Verified {files:,} files." + ("" if any(damage) else " None is damaged."))
    for heading, names in (("Repaired", damage.repaired), ("Could not be rebuilt", damage.lost)):
        if names:
            typer.echo(f"{heading}:{listed(names)}")
    if any(damage):
        folder = runtime.blobs.path("damaged")
        typer.echo(f"Emptied {folder}." if clear else f"The damaged files stay in {folder} until you add --clear.")
    if damage.lost and not clear:
        raise DustcastError("some data is lost; a file from a backup can be put back under the same name")
