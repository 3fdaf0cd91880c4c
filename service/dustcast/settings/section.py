"""The base of every table in the configuration file.

scripts/settings-reference writes the manual's reference from the docstrings of each table and of its settings.
"""

from pydantic import BaseModel, ConfigDict


class Section(BaseModel):
    # Inputs are hidden from errors because they may be secrets.
    model_config = ConfigDict(
        extra="forbid", frozen=True, hide_input_in_errors=True, allow_inf_nan=False, use_attribute_docstrings=True
    )
