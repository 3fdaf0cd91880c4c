"""The panels that an offline command works on: from the files that it was given, or else from stored history."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import typer

from dustcast.readings.files.options import ReadOptions

if TYPE_CHECKING:
    from dustcast.operations.runtime import Runtime
    from dustcast.settings.load import Settings
    from dustcast_models.data.panel import Panel


def load_panels(runtime: "Runtime", files: Sequence[Path], reading: ReadOptions) -> "list[Panel]":
    """On the grids of `runtime.settings`. Without files, `--site` chooses one stored site."""
    from dustcast.buckets.history_panels import panels_from_history

    if files:
        return read_panels(runtime.settings, files, reading)
    return panels_from_history(runtime.history, runtime.clock(), [reading.site] if reading.site else None)


def read_panels(settings: "Settings", files: Sequence[Path], reading: ReadOptions) -> "list[Panel]":
    """Shows its progress, and then how the files were read."""
    from dustcast.buckets.history_panels import panels_from_readings
    from dustcast.core.progress import show_progress
    from dustcast.readings.files.reader import read_files
    from dustcast.readings.files.report import Report

    report = Report()
    with show_progress() as progress:
        panels = panels_from_readings(settings, read_files(files, reading, settings, progress, report=report))
    typer.echo(report, err=True)
    return panels
