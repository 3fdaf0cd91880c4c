"""Where a site, a depot or a refill point is."""

from typing import Any, Self

from pydantic import Field, ModelWrapValidatorHandler, model_validator

from dustcast.core.positions import Datum, to_wgs84
from dustcast.settings.section import Section


class Position(Section):
    """These go in the table of a site, a depot or a refill point. Positions are used for routes and maps."""

    latitude: float | None = Field(default=None, ge=-90, le=90)
    """Degrees north."""
    longitude: float | None = Field(default=None, ge=-180, le=180)
    """Degrees east."""
    # Left out of dumps, because the position beside it has been converted.
    datum: Datum = Field(default="wgs84", exclude=True)
    """What the position is given in: `wgs84` if it is from GPS, `gcj02` from Amap or Tencent, and `bd09` from Baidu. It
    is converted to WGS-84. In `[defaults]`, it also applies to depots, refill points and imported lists of sites."""

    @model_validator(mode="wrap")
    @classmethod
    def _convert(cls, given: Any, validate: ModelWrapValidatorHandler[Self]) -> Self:
        own = validate(given)
        if isinstance(given, dict) and own.latitude is not None and own.longitude is not None:
            own.__dict__["latitude"], own.__dict__["longitude"] = to_wgs84(own.latitude, own.longitude, own.datum)
        return own
