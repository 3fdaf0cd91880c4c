"""dustcast models"""

from typing import TYPE_CHECKING, Annotated

import typer

from dustcast.cli.options import Config, DataDir, Opened, with_runtime
from dustcast_models.errors import DustcastError

if TYPE_CHECKING:
    from dustcast.store.registry import Registry

app = typer.Typer()
models = typer.Typer()
app.add_typer(models, name="models")

VersionName = Annotated[str, typer.Argument(metavar="VERSION", help="Its id, such as v7-3fa2, or just 7.")]
Step = Annotated[int | None, typer.Option(help="15, 60 or 1440 minutes; needed only if several steps have a model.")]


@models.callback(invoke_without_command=True)
def group(context: typer.Context, config: Config = None, data_dir: DataDir = None) -> None:
    """List, pin and roll back trained models. A running service follows from its next cycle."""
    context.obj = config, data_dir
    if context.invoked_subcommand is None:
        list_models(context=context, config=None, data_dir=None)


@models.command("list")
@with_runtime
def list_models(runtime: Opened) -> None:
    """Show every version, and what serves.

    It also tells how the latest automatic run ended.
    """
    from dustcast.cli.model_tables import describe_step, version_table
    from dustcast.core.render.tables import print_table
    from dustcast.forecasting.status import step_status
    from dustcast.operations.models import steps_in_use

    registry = runtime.registry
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
@with_runtime
def show(runtime: Opened, name: VersionName) -> None:
    """Show a version's data, settings and scores."""
    from dustcast.cli.model_tables import print_version

    print_version(runtime.registry.find(name))


@models.command()
@with_runtime
def pin(runtime: Opened, name: VersionName) -> None:
    """Serve this version, and let no training replace it."""
    registry = runtime.registry
    version = registry.find(name)
    # Raises if its file is damaged.
    registry.load(version.id)
    registry.note_fault(version.id, None)
    registry.pin(version)
    typer.echo(f"{version.label} is pinned. It serves the {version.recipe.step_minutes}-minute step until unpinned.")


@models.command()
@with_runtime
def unpin(runtime: Opened, step: Step = None) -> None:
    """Let training replace the pinned version again."""
    registry = runtime.registry
    step = _only_step(registry, step)
    selection = registry.selection(step)
    if not selection.pinned:
        raise DustcastError(f"no version is pinned for the {step}-minute step")
    registry.unpin(step)
    typer.echo(f"{selection.current} is no longer pinned. It serves until another is promoted.")


@models.command()
@with_runtime
def rollback(runtime: Opened, step: Step = None) -> None:
    """Return to the version that served before this one."""
    registry = runtime.registry
    version = registry.roll_back(_only_step(registry, step))
    typer.echo(f"{version.label} serves from the next cycle. To keep it for good: dustcast models pin {version.id}")


def _only_step(registry: "Registry", step: int | None) -> int:
    from dustcast_models.data.panel import LOOKBACK

    steps = [each for each in LOOKBACK if step in (None, each) and registry.selection(each).line]
    if not steps:
        raise DustcastError(f"no trained model serves {f'a {step}-minute step' if step else 'yet'}")
    if len(steps) > 1:
        raise DustcastError(f"several steps have a model; give --step {' or '.join(map(str, steps))}")
    return steps[0]
