"""The command line. A command imports what it needs only when it runs, so that `--help` is quick."""

import sys
from typing import Annotated

import typer

from dustcast.cli import (
    backtest,
    backup,
    compare,
    config,
    convert,
    demo,
    effect,
    export,
    hj212,
    import_files,
    keys,
    models,
    passes,
    replay,
    report,
    serve,
    sites,
    studies,
    train,
    webhooks,
)
from dustcast.core.garbage import collect_seldom
from dustcast_models.errors import DustcastError

# In the order of `--help`.
_COMMANDS = (
    *(demo, serve),
    *(import_files, convert, export, passes),
    *(config, keys, sites, hj212, webhooks, backup),
    *(train, models, backtest, compare, replay, effect, report, studies),
)


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        typer.echo(f"dustcast {version('dustcast')}")
        raise typer.Exit


def _options(
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    pass


def build_app() -> typer.Typer:
    app = typer.Typer(
        name="dustcast",
        help="Forecasts road dust and tells a city where and when to send its water trucks.",
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
    )
    app.callback()(_options)
    for module in _COMMANDS:
        app.add_typer(module.app)
    return app


def main() -> None:
    collect_seldom()
    try:
        build_app()(prog_name="dustcast")
    except DustcastError as error:
        sys.exit(f"error: {error}")
    except Exception as error:
        from dustcast.store.db import REDIS_ERRORS

        if isinstance(error, REDIS_ERRORS):
            sys.exit(f"error: Redis is unavailable; is the service running, with this --data-dir? ({error})")
        if isinstance(error, OSError):
            sys.exit(f"error: {error}")
        raise
