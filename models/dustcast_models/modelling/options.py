"""Checks the options that a user gives to a forecaster."""

from collections.abc import Mapping
from typing import Any

import msgspec

from dustcast_models.errors import DustcastError


def check_options(model: str, kinds: Mapping[str, Any], given: Mapping[str, Any]) -> None:
    """`kinds` has the type of each option, with its range as a `msgspec.Meta`."""
    for name, value in given.items():
        if name not in kinds:
            raise DustcastError(f"{model} has no option {name!r}. Its options are: {', '.join(kinds)}.")
        try:
            msgspec.convert(value, kinds[name])
        except msgspec.ValidationError as error:
            raise DustcastError(f"The option {name} of {model} cannot be {value!r}. {error}.") from error
