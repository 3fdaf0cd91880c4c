"""Draws one forecast beside what was measured."""

import json

import pandas as pd
import plotly.graph_objects as go

from dustcast.analysis.frames.inputs import Data, load_panels, settings_from
from dustcast.core.render.figures import INK, PALETTE, Figure, local_times
from dustcast_models.data.channels import CHANNELS
from dustcast_models.data.grid import DAY
from dustcast_models.errors import DustcastError

_BAND = "rgba(11,114,133,0.15)"


def plot_forecast(
    forecast: pd.DataFrame,
    air: Data | None = None,
    *,
    site: str | None = None,
    target: str | None = None,
    timezone: str = "UTC",
) -> go.Figure:
    """The latest origin of one site and target, by default the first of each, from `predict` or `backtest`.

    With `air`, it also shows the buckets that were measured before the origin and after it.
    """
    rows = _only(_only(forecast, "site", site), "target", target)
    rows = rows[rows["origin"] == rows["origin"].max()].sort_values("lead_minutes")
    site, channel, origin = rows["site"].iloc[0], CHANNELS[rows["target"].iloc[0]], rows["origin"].iloc[0].timestamp()
    ahead = origin + 60 * rows["lead_minutes"].to_numpy()
    line = {"x": local_times(ahead, timezone), "mode": "lines"}
    band = line | {"line": {"width": 0}, "legendgroup": "band"}
    traces = [
        band | {"y": rows["q90"].to_numpy(), "name": "q90", "showlegend": False},
        band | {"y": rows["q10"].to_numpy(), "name": "q10 to q90", "fill": "tonexty", "fillcolor": _BAND},
        line | {"y": rows["expected"].to_numpy(), "name": "expected", "line": {"color": PALETTE[0]}},
        line | {"y": rows["cautious"].to_numpy(), "name": "cautious", "line": {"color": PALETTE[1], "dash": "dot"}},
    ]
    if isinstance(air, pd.DataFrame) and "site" in air and (own := air["site"] == site).any():
        air = air[own]
    for panel in [] if air is None else load_panels(settings_from(None, None, timezone), air, {})[1]:
        if site in panel.sites:
            shown = (panel.ends > origin - max(DAY, 14 * panel.grid.step_seconds)) & (panel.ends <= ahead[-1])
            measured = panel.channel(channel.name)[panel.sites.index(site), shown]
            times = local_times(panel.ends[shown], timezone)
            traces.append(line | {"x": times, "y": measured, "name": "measured", "line": {"color": INK}})
    title = f"{channel.label} at {site}"
    layout = {"title": {"text": title}, "margin": {"t": 80}, "yaxis": {"rangemode": "tozero"}}
    drawn = json.loads(Figure(title, traces, x=timezone, y=channel.unit, layout=layout).to_json())
    return go.Figure(drawn["data"], drawn["layout"])


def _only(forecast: pd.DataFrame, column: str, wanted: str | None) -> pd.DataFrame:
    names = list(forecast[column].unique()) if column in forecast else []
    if not names or (wanted is not None and wanted not in names):
        raise DustcastError(f"the forecast has no {column} {wanted or ''}".strip())
    return forecast[forecast[column] == (wanted or names[0])]
