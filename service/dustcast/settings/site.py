"""Everything that can be set for a site, in `[defaults]` or `[sites.ID]`."""

from functools import cache
from typing import Annotated, Literal, Self
from zoneinfo import ZoneInfo

from pydantic import AfterValidator, Field, field_validator, model_validator

from dustcast.settings.devices import DeviceRules, SiteId
from dustcast.settings.dispatch import DispatchRules
from dustcast_models.data.grid import Grid

FEEDS = ("traffic_from", "weather_from")

_grid = cache(Grid)


def check_timezone(name: str) -> str:
    try:
        ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise ValueError(f"{name!r} is not a time zone; use an IANA name such as Asia/Shanghai") from None
    return name


class SiteSettings(DispatchRules, DeviceRules):
    timezone: Annotated[str, AfterValidator(check_timezone)] | None = None
    step_minutes: Literal[15, 60, 1440] = 15
    traffic_from: tuple[SiteId, ...] | None = None
    weather_from: tuple[SiteId, ...] | None = None
    groups: tuple[str, ...] = ()
    latitude: float | None = Field(default=None, ge=-90, le=90)
    longitude: float | None = Field(default=None, ge=-180, le=180)
    stale_after_minutes: int = Field(default=45, ge=15, le=360)
    maintenance: bool = False
    retired: bool = False

    @field_validator("retired")
    @classmethod
    def _not_in_the_file(cls, retired: bool) -> bool:
        if retired:
            raise ValueError("retire a site with `dustcast sites retire`, which also ends its alerts")
        return retired

    @model_validator(mode="after")
    def _check_exclusions(self) -> Self:
        for exclusion in self.exclusions:
            exclusion.check_order(self.grid.timezone)
        return self

    @property
    def stale_after_seconds(self) -> int:
        """Silence that makes the site stale. A coarse site stamps a period's start and reports after its end."""
        return 60 * (self.stale_after_minutes + (2 * self.step_minutes if self.step_minutes > 15 else 0))

    @property
    def grid(self) -> Grid:
        return _grid(self.step_minutes, self.timezone or "UTC")

    @property
    def recipe(self) -> str:
        """Names the settings that shape stored buckets. When it changes, they are made again from the readings."""
        grid = "15" if self.step_minutes == 15 else f"{self.step_minutes} {self.grid.timezone}"
        return f"{grid} cumulative {' '.join(self.cumulative)}" if self.cumulative else grid
