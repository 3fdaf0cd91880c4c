"""Options that several commands share."""

import functools
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypeAlias

import typer

from dustcast.core.words import Language
from dustcast_models.errors import DustcastError

if TYPE_CHECKING:
    from dustcast.operations.runtime import Runtime
    from dustcast.settings.load import Settings

Command = Callable[..., None]
Opened: TypeAlias = "Runtime"

Config = Annotated[Path | None, typer.Option("--config", envvar="DUSTCAST_CONFIG", help="The TOML configuration file.")]
DataDir = Annotated[Path | None, typer.Option("--data-dir", help="Where data is kept. [default: ./dustcast-data]")]
Host = Annotated[str | None, typer.Option("--host", help="The address to listen on. [default: 127.0.0.1]")]
Port = Annotated[int | None, typer.Option("--port", min=0, max=65535, help="The port to listen on. [default: 8000]")]
LanguageOption = Annotated[Language, typer.Option("--language", help="The language of the report.")]


def expand(command: Command, name: str, build: Callable[..., object]) -> Command:
    """Replaces the command's parameter `name` with the options of `build`, which makes its value from them."""
    added = inspect.signature(build).parameters
    own = [parameter for parameter in inspect.signature(command).parameters.values() if parameter.name != name]
    parameters = [parameter.replace(kind=inspect.Parameter.KEYWORD_ONLY) for parameter in (*own, *added.values())]

    @functools.wraps(command)
    def run(**given: Any) -> None:
        given[name] = build(**{option: given.pop(option) for option in added})
        command(**given)

    run.__dict__["__signature__"] = inspect.Signature(parameters)
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return run


def with_runtime(command: Command) -> Command:
    """Gives the command --config and --data-dir, and its parameter `runtime: Opened` from them."""
    return expand(command, "runtime", open_runtime)


def with_redis(command: Command) -> Command:
    """As `with_runtime`, for a command that needs Redis even while the service is stopped."""

    def open_with_redis(context: typer.Context, config: Config = None, data_dir: DataDir = None) -> Opened:
        runtime = open_runtime(context, config, data_dir)
        context.with_resource(runtime.redis_running())
        return runtime

    return expand(command, "runtime", open_with_redis)


def open_runtime(context: typer.Context, config: Config = None, data_dir: DataDir = None) -> Opened:
    """A group that takes the two options before its subcommand's name leaves them in `context.obj`."""
    from dustcast.operations.runtime import Runtime

    outer_config, outer_data_dir = context.obj or (None, None)
    return Runtime.for_command(config or outer_config, data_dir or outer_data_dir)


def chosen_timezone(given: str | None, settings: "Settings") -> str:
    """That of --timezone, or else the default one."""
    from dustcast.settings.site import check_timezone

    try:
        return check_timezone(given or settings.defaults.grid.timezone)
    except ValueError as error:
        raise DustcastError(f"--timezone: {error}") from None
