"""The file reader's options, declared once for every command that reads files."""

from pathlib import Path
from typing import Annotated

import typer

from dustcast.cli.options import Command, T, expand
from dustcast.readings.files.options import DateOrder, Decimal, ReadOptions, RepeatedHour, Stamps

Files = Annotated[list[Path], typer.Argument(metavar="FILE...", help="CSV, TSV, Excel, Parquet or JSON Lines.")]


def reads_files(command: Command[T]) -> Command[T]:
    """Gives the command the reader's options, and its parameter `reading: ReadOptions` from them."""
    return expand(command, "reading", _options)


def _options(
    site: Annotated[str | None, typer.Option(help="The site's id, for files that name no site or only one.")] = None,
    timezone: Annotated[
        str | None, typer.Option(help="The zone of times without an offset. [default: the site's timezone]")
    ] = None,
    column: Annotated[
        list[str] | None,
        typer.Option(metavar="FIELD=HEADER", help="The column that holds a field; FIELD= leaves it out. Repeatable."),
    ] = None,
    unit: Annotated[
        list[str] | None, typer.Option(metavar="FIELD=UNIT", help="A field's unit, such as speed=mph. Repeatable.")
    ] = None,
    date_order: Annotated[DateOrder | None, typer.Option(help="How to read a date such as 01/02/2024.")] = None,
    decimal: Annotated[Decimal | None, typer.Option(help="The decimal mark, for a number such as 1,234.")] = None,
    stamps: Annotated[Stamps | None, typer.Option(help="Whether a time starts or ends its row's period.")] = None,
    repeated_hour: Annotated[
        RepeatedHour | None, typer.Option(help="How to read a lone local time in the hour that clocks repeat.")
    ] = None,
    sheet: Annotated[str | None, typer.Option(help="The workbook sheet to read. [default: all with readings]")] = None,
    encoding: Annotated[str | None, typer.Option(help="The text encoding, such as gbk. [default: detected]")] = None,
    valid: Annotated[
        str | None, typer.Option(metavar="CODES", help="The flags that mark good values, such as 1,2.")
    ] = None,
) -> ReadOptions:
    columns, units = pairs_of(column, "--column"), pairs_of(unit, "--unit")
    return ReadOptions(
        site, timezone, columns, units, date_order, decimal, stamps, repeated_hour, sheet, encoding, valid
    )


def pairs_of(given: list[str] | None, option: str) -> dict[str, str]:
    pairs = {}
    for text in given or ():
        name, equals, value = text.partition("=")
        if not equals:
            raise typer.BadParameter(f"{text!r} has no '='", param_hint=option)
        pairs[name.strip().lower()] = value.strip()
    return pairs
