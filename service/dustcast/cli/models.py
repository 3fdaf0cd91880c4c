"""dustcast models"""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from dustcast.cli.options import Config, DataDir
from dustcast_models.errors import DustcastError

if TYPE_CHECKING:
    from dustcast.operations.runtime import Runtime
    from dustcast.store.registry import Registry

app = typer.Typer()
models = typer.Typer()
app.add_typer(models, name="models")

VersionName = Annotated[str, typer.Argument(metavar="VERSION", help="Its id, such as v7-3fa2, or just 7.")]
Step = Annotated[int | None, typer.Option(help="15, 60 or 1440 minutes; needed only if several steps have a model.")]


@dataclass(frozen=True)
class _Place:
    config: Path | None
    data_dir: Path | None


@models.callback(invoke_without_command=True)
def group(context: typer.Context, config: Config = None, data_dir: DataDir = None) -> None:
    """List, pin and roll back trained models. A running service follows from its next cycle."""
    context.obj = _Place(config, data_dir)
    if context.invoked_subcommand is None:
        list_models(context)


@models.command("list")
def list_models(context: typer.Context, config: Config = None, data_dir: DataDir = None) -> None:
    """Show every version, and what serves.

    It also tells how the latest automatic run ended.
    """
    from dustcast.cli.model_tables import describe_step, version_table
    from dustcast.core.render.tables import print_table
    from dustcast.forecasting.status import step_status
    from dustcast.operations.models import steps_in_use

    runtime, registry = _open(context, config, data_dir)
    statuses = [step_status(registry, step) for step in steps_in_use(runtime)]
    if versions := registry.versions():
        print_table(
            version_table(versions, statuses, {version.id for version in versions if registry.fault(version.id)})
        )
    else:
        typer.echo(f"No model has been trained in {runtime.settings.data_dir} yet.")
    for status in statuses:
        typer.echo(describe_step(status))


@models.command()
def show(context: typer.Context, name: VersionName, config: Config = None, data_dir: DataDir = None) -> None:
    """Show a version's data, settings and scores."""
    from dustcast.cli.model_tables import print_version

    print_version(_open(context, config, data_dir)[1].find(name))


@models.command()
def pin(context: typer.Context, name: VersionName, config: Config = None, data_dir: DataDir = None) -> None:
    """Serve this version, and let no training replace it."""
    _, registry = _open(context, config, data_dir)
    version = registry.find(name)
    # Raises if its file is damaged.
    registry.load(version.id)
    registry.note_fault(version.id, None)
    registry.pin(version)
    typer.echo(f"{version.label} is pinned. It serves the {version.recipe.step_minutes}-minute step until unpinned.")


@models.command()
def unpin(context: typer.Context, step: Step = None, config: Config = None, data_dir: DataDir = None) -> None:
    """Let training replace the pinned version again."""
    _, registry = _open(context, config, data_dir)
    step = _only_step(registry, step)
    selection = registry.selection(step)
    if not selection.pinned:
        raise DustcastError(f"no version is pinned for the {step}-minute step")
    registry.unpin(step)
    typer.echo(f"{selection.current} is no longer pinned. It serves until another is promoted.")


@models.command()
def rollback(context: typer.Context, step: Step = None, config: Config = None, data_dir: DataDir = None) -> None:
    """Return to the version that served before this one."""
    _, registry = _open(context, config, data_dir)
    version = registry.roll_back(_only_step(registry, step))
    typer.echo(f"{version.label} serves from the next cycle. To keep it for good: dustcast models pin {version.id}")


def _open(context: typer.Context, config: Path | None, data_dir: Path | None) -> tuple["Runtime", "Registry"]:
    """The options count both before and after the subcommand's name."""
    from dustcast.operations.runtime import Runtime

    runtime = Runtime.for_command(config or context.obj.config, data_dir or context.obj.data_dir)
    return runtime, runtime.registry


def _only_step(registry: "Registry", step: int | None) -> int:
    from dustcast_models.data.panel import LOOKBACK

    steps = [each for each in LOOKBACK if step in (None, each) and registry.selection(each).line]
    if not steps:
        raise DustcastError(f"no trained model serves {f'a {step}-minute step' if step else 'yet'}")
    if len(steps) > 1:
        raise DustcastError(f"several steps have a model; give --step {' or '.join(map(str, steps))}")
    return steps[0]
