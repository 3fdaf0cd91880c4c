"""The settings reference is generated, so it must match the settings."""

import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any, get_args

from pydantic.fields import FieldInfo

from dustcast.settings.load import Settings

ROOT = Path(__file__).parents[2]
PAGE = ROOT / "docs/operators/settings.md"


def every_setting(annotation: Any = Settings) -> Iterator[tuple[str, FieldInfo]]:
    for name, field in getattr(annotation, "model_fields", {}).items():
        yield field.alias or name, field
        yield from every_setting(field.annotation)
    for inner in get_args(annotation):
        yield from every_setting(inner)


def test_every_setting_has_a_description():
    assert [key for key, field in every_setting() if not field.description] == []


def test_every_setting_is_on_the_page():
    rows = [line.split(" | ") for line in PAGE.read_text(encoding="utf-8").splitlines() if line.startswith("| `")]
    listed = {(row[0].strip("| `"), row[-1].removesuffix(" |")) for row in rows}
    assert listed == {(key, " ".join((field.description or "").split())) for key, field in every_setting()}


def test_the_page_is_up_to_date():
    fresh = subprocess.check_output([sys.executable, ROOT / "scripts/settings-reference"], encoding="utf-8")
    assert PAGE.read_text(encoding="utf-8") == fresh, (
        "run: .venv/bin/python scripts/settings-reference > docs/operators/settings.md"
    )
