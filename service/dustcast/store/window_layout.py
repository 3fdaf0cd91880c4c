"""What a shard's windows hold: which sites and columns, and how far back."""

from collections.abc import Iterator

from pydantic import BaseModel

from dustcast.settings.load import Settings
from dustcast_models import health
from dustcast_models.data.channels import POLLUTANTS
from dustcast_models.data.grid import Grid
from dustcast_models.data.panel import LOOKBACK
from dustcast_models.data.smoothing import BUCKET_COLUMNS

# A cycle rewrites one block of each column and reads them all, so this balances the two.
BLOCK_STEPS = 16

# A site's origin may lag the present by up to six hours.
_LAG_STEPS = 26
_BUCKETS_A_PART = 400_000


class Layout(BaseModel):
    """`sites` gives, for each grid, the order of sites in its blocks. A block may stop short of the newer ones.

    The `long` columns are kept for as far back as models read their targets. `columns` are those that have a value.
    """

    generation: int
    written_at: float
    long: tuple[str, ...]
    columns: tuple[str, ...] = ()
    sites: dict[str, list[str]] = {}

    def grids(self) -> dict[Grid, list[str]]:
        return {Grid(int(name.split()[0]), name.split()[1]): sites for name, sites in self.sites.items()}

    def span_to_forecast(self, column: str, grid: Grid, now: float) -> range:
        kept = kept_span(grid, now, long=column in self.long)
        return kept if column in health.JUDGED_BY else kept[grid.steps_per_day :]

    def suits(self, settings: Settings, generation: int, now: float) -> bool:
        """False if Redis went back to an older state, the clock stepped back, or the settings have changed."""
        same_grids = all(
            own.grid == grid for grid, sites in self.grids().items() for own in settings.alike(sites).rules
        )
        current = self.generation >= generation and now > self.written_at - 3600
        return current and same_grids and self.long == long_columns(settings)


def long_columns(settings: Settings) -> tuple[str, ...]:
    return (*settings.model.targets_for(POLLUTANTS), "marks")


def kept_span(grid: Grid, now: float, *, long: bool) -> range:
    """The closed buckets that are kept. Sensor health looks a day further back than models do."""
    lookback, stop = LOOKBACK[grid.step_minutes], grid.last_closed(now) + 1
    return range(stop - (lookback.targets if long else lookback.covariates) - grid.steps_per_day - _LAG_STEPS, stop)


def blocks_of(span: range) -> range:
    return range(span.start // BLOCK_STEPS, (span.stop - 1) // BLOCK_STEPS + 1)


def parts_to_fill(
    settings: Settings, grid: Grid, sites: int, now: float
) -> Iterator[tuple[int, int | None, tuple[str, ...]]]:
    """The start, end and columns of reads that fill the windows. None is large, and no two share a block."""
    whole, recent = (blocks_of(kept_span(grid, now, long=long)) for long in (True, False))
    stride = max(_BUCKETS_A_PART // (BLOCK_STEPS * sites), 1)
    firsts = [*range(whole.start, recent.start, stride), *recent[::stride]]
    starts = [int(grid.start(first * BLOCK_STEPS)) for first in firsts]
    for first, start, end in zip(firsts, starts, [*starts[1:], None], strict=True):
        yield start, end, BUCKET_COLUMNS if first in recent else long_columns(settings)


def grid_name(grid: Grid) -> str:
    return f"{grid.step_minutes} {grid.timezone}"
