"""Options that several commands share."""

import functools
import inspect
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypeAlias, TypeVar

import typer

from dustcast.core.words import Language
from dustcast_models.errors import DustcastError

if TYPE_CHECKING:
    from dustcast.operations.runtime import Runtime
    from dustcast.settings.load import Settings

T = TypeVar("T")
Command = Callable[..., T]
Opened: TypeAlias = "Runtime"

Config = Annotated[Path | None, typer.Option("--config", envvar="DUSTCAST_CONFIG", help="The TOML configuration file.")]
DataDir = Annotated[Path | None, typer.Option("--data-dir", help="Where data is kept. [default: ./dustcast-data]")]
Host = Annotated[str | None, typer.Option("--host", help="The address to listen on. [default: 127.0.0.1]")]
Port = Annotated[int | None, typer.Option("--port", min=0, max=65535, help="The port to listen on. [default: 8000]")]
LanguageOption = Annotated[Language, typer.Option("--language", help="The language of the report.")]
Seed = Annotated[int, typer.Option(min=0, max=2**32, help="For the random choices.")]

BY = "the command line"
"""Who made a change, in the record of it."""


def expand(command: Command[T], name: str, build: Callable[..., object]) -> Command[T]:
    """Replaces the command's parameter `name` with the options of `build`, which makes its value from them.

    An option that the command declares too is the command's alone.
    """
    declared = inspect.signature(command).parameters
    added = {option: each for option, each in inspect.signature(build).parameters.items() if option not in declared}
    own = [parameter for parameter in declared.values() if parameter.name != name]
    parameters = [parameter.replace(kind=inspect.Parameter.KEYWORD_ONLY) for parameter in (*own, *added.values())]

    @functools.wraps(command)
    def run(**given: Any) -> T:
        given[name] = build(**{option: given.pop(option) for option in added})
        return command(**given)

    run.__dict__["__signature__"] = inspect.Signature(parameters)
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return run


def with_runtime(command: Command[T]) -> Command[T]:
    """Gives the command --config and --data-dir, and its parameter `runtime: Opened` from them."""
    return expand(command, "runtime", open_runtime)


def with_redis(command: Command[T]) -> Command[T]:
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


def check_output(option: str, path: Path, inputs: Iterable[Path | None]) -> None:
    """Asked before the slow part of a command."""
    if path.resolve() in {each.resolve() for each in inputs if each}:
        raise DustcastError(f"{option} would overwrite {path}, which is to be read; choose another name")
    if path.is_dir() or not path.parent.is_dir():
        raise DustcastError(f"{option} {path} must name a file in a folder that exists")


@contextmanager
def explained(refusal: str) -> Iterator[None]:
    """For making a request out of options. What is wrong with them is listed after the `refusal`."""
    from pydantic import ValidationError

    from dustcast.settings.load import explain

    try:
        yield
    except ValidationError as error:
        raise DustcastError(f"{refusal}:\n{explain(error)}") from None
