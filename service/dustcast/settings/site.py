"""Everything that can be set for a site, in `[defaults]` or `[sites.ID]`."""

from collections.abc import Callable, Hashable
from functools import cache, lru_cache
from typing import Annotated, Literal, Self
from zoneinfo import ZoneInfo

from pydantic import AfterValidator, Field, field_validator, model_validator

from dustcast.settings.devices import DeviceRules, SiteId
from dustcast.settings.dispatch import DispatchRules
from dustcast.settings.position import Position
from dustcast_models.data.grid import Grid

FEEDS = ("traffic_from", "weather_from")

_grid = cache(Grid)
_table: Callable[[Hashable], dict[str, object]] = lru_cache(dict)
_names: Callable[[Hashable], set[str]] = lru_cache(set)


def check_timezone(name: str) -> str:
    try:
        ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise ValueError(f"{name!r} is not a time zone; use an IANA name such as Asia/Shanghai") from None
    return name


class SiteSettings(DispatchRules, DeviceRules, Position):
    """These go in `[defaults]` for every site, or in `[sites.ID]` for one."""

    name: str | None = Field(default=None, min_length=1, max_length=128)
    """What people call the site. It is shown in place of the id, or beside it. This cannot be in `[defaults]`."""
    timezone: Annotated[str, AfterValidator(check_timezone)] | None = None
    """An IANA name such as `Asia/Shanghai`. It is used for times without an offset, for daily patterns and in messages.
    Without it, readings with such times are refused, and the rest is in UTC."""
    step_minutes: Literal[15, 60, 1440] = 15
    """The length of the site's buckets. Unless it is set, it becomes 60 or 1440 for a site that reports hourly or
    daily. If it changes, the site's buckets are made again from its readings."""
    traffic_from: tuple[SiteId, ...] | None = None
    """The sites whose traffic this site uses, by default its own. Counts from several are summed, and other channels
    are averaged. To keep its own as well, name the site too."""
    weather_from: tuple[SiteId, ...] | None = None
    """The sites whose weather this site uses, by default its own. Values from several are averaged. To keep its own as
    well, name the site too."""
    groups: tuple[str, ...] = ()
    """The names of groups that the site belongs to. A webhook can be limited to some groups."""
    stale_after_minutes: int = Field(default=45, ge=15, le=360)
    """How long the site may be silent before it is stale. An hourly or daily site gets two steps more."""
    maintenance: bool = False
    """If true, the site's readings are kept but it gets no truck: its alerts are held, and it opens no maintenance
    alerts."""
    retired: bool = False
    """This cannot be set to true in the file. Use `dustcast sites retire`, which also ends the site's alerts."""

    @field_validator("name")
    @classmethod
    def _on_one_line(cls, name: str | None) -> str | None:
        if name and not name.replace("\N{IDEOGRAPHIC SPACE}", "").isprintable():
            raise ValueError("a name cannot hold line breaks or control characters")
        return name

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

    @model_validator(mode="after")
    def _share_tables(self) -> Self:
        """Copies of the same few would be a third of a large network's settings. None is ever changed in place."""
        values = vars(self)
        values |= {name: _table(tuple(values[name].items())) for name in ("fixed_threshold", "fields", "units")}
        object.__setattr__(self, "__pydantic_fields_set__", _names(frozenset(self.model_fields_set)))
        return self

    @property
    def stale_after_seconds(self) -> int:
        """Silence that makes the site stale. A coarse site stamps a period's start and reports after its end."""
        return 60 * (self.stale_after_minutes + (2 * self.step_minutes if self.step_minutes > 15 else 0))

    @property
    def step_follows_data(self) -> bool:
        return "step_minutes" not in self.model_fields_set

    def following(self, step_minutes: int) -> Self:
        """With the step that the site's data calls for, which goes on following it."""
        changed = self.model_copy(update={"step_minutes": step_minutes})
        changed.model_fields_set.discard("step_minutes")
        return changed

    @property
    def grid(self) -> Grid:
        return _grid(self.step_minutes, self.timezone or "UTC")

    @property
    def recipe(self) -> str:
        """Names the settings that shape stored buckets. When it changes, they are made again from the readings."""
        grid = "15" if self.step_minutes == 15 else f"{self.step_minutes} {self.grid.timezone}"
        return f"{grid} cumulative {' '.join(self.cumulative)}" if self.cumulative else grid
