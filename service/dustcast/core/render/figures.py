"""Figures as the JSON that plotly.js takes. Plain dictionaries cost nothing to import or build."""

import html
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from babel.dates import get_day_names, get_month_names
from numpy.typing import ArrayLike

from dustcast.core.words import Language, spoken
from dustcast.core.words.languages import locale_of
from dustcast_models.data.grid import Grid

INK, MUTED, RULE, ALARM = "#16232e", "#61717e", "#e4e9ed", "#c8372d"
PALETTE = ("#0b7285", "#e8890c", "#7048b6", "#2f9e44", "#d6336c", "#1c7ed6", "#8d6e4b", "#94a31a", "#868e96")

# plotly.js's forms of a date as CLDR skeletons, and CLDR's fields in plotly.js's notation.
_DATE_FORMS = {"month": "yMMM", "dayMonth": "MMMd", "dayMonthYear": "yMMMd"}
_DATE_FIELDS = defaultdict(lambda: "%b", y="%Y", M="%-m", MM="%m", d="%-d", dd="%d")

_AXIS = {"gridcolor": RULE, "linecolor": RULE, "zerolinecolor": "#c3ccd3", "automargin": True, "title": {"standoff": 8}}
_TEMPLATE = {
    "layout": {
        "font": {"family": "system-ui, sans-serif", "size": 12, "color": MUTED},
        "colorway": PALETTE,
        "paper_bgcolor": "rgba(0,0,0,0)",
        "plot_bgcolor": "rgba(0,0,0,0)",
        "margin": {"l": 8, "r": 8, "t": 16, "b": 8},
        "legend": {"orientation": "h", "x": 0, "y": 1.02, "yanchor": "bottom", "traceorder": "normal"},
        "hoverlabel": {"namelength": -1},
        "xaxis": _AXIS,
        "yaxis": _AXIS,
    }
}


@dataclass(frozen=True)
class Figure:
    """`traces` and `layout` are plotly.js's own, and may hold numpy arrays. `x` and `y` name the axes.

    Every string in them is shown as plain text, except under the key `hovertemplate`.
    """

    title: str
    traces: Sequence[dict[str, Any]]
    x: str = ""
    y: str = ""
    note: str = ""
    layout: dict[str, Any] = field(default_factory=dict)
    wide: bool = False

    def to_json(self) -> str:
        layout: dict[str, Any] = {"template": _TEMPLATE, **self.layout}
        for axis, title in (("xaxis", self.x), ("yaxis", self.y)):
            layout[axis] = {"title": {"text": title}, **layout.get(axis, {})}
        figure = _as_text({"data": self.traces, "layout": layout})
        return msgspec.json.encode({**figure, "config": _config(spoken())}).decode()


def local_times(times: ArrayLike, timezone: str) -> np.ndarray:
    """Epoch seconds as wall-clock text for a date axis, since plotly.js knows no time zones."""
    return np.datetime_as_string(Grid(timezone=timezone).wall_clock(times).astype("datetime64[s]"), unit="m")


def plotly_script() -> Path:
    """The plotly.js that the plotly package ships, found without importing the package."""
    spec = find_spec("plotly")
    assert spec and spec.origin
    return Path(spec.origin).parent / "package_data" / "plotly.min.js"


@cache
def _config(language: Language) -> dict[str, Any]:
    """plotly.js's own options. It knows only English, so it is given the language's dates, and shows no tips."""
    locale = locale_of(language)
    days, months = get_day_names("abbreviated", locale=locale), get_month_names("abbreviated", locale=locale)
    dates = {
        "shortDays": [days[day % 7] for day in range(6, 13)],
        "shortMonths": [months[month] for month in range(1, 13)],
        **{name: locale.datetime_skeletons[parts].format % _DATE_FIELDS for name, parts in _DATE_FORMS.items()},
    }
    options = {"responsive": True, "displayModeBar": False, "showTips": False}
    return {**options, "locale": "spoken", "locales": {"spoken": {"format": dates}}}


def _as_text(value: Any) -> Any:
    """plotly.js reads tags and entities in labels, so strings are escaped."""
    if isinstance(value, np.ndarray | np.generic):
        if value.dtype.kind == "f":
            return value.astype(np.float64).round(5).tolist()
        return _as_text(value.tolist())
    if isinstance(value, dict):
        return {key: item if key == "hovertemplate" else _as_text(item) for key, item in value.items()}
    if isinstance(value, list | tuple | range):
        return [_as_text(item) for item in value]
    return html.escape(value, quote=False) if isinstance(value, str) else value
