"""Finds English where there should be none: in a Chinese page or report, or unmarked in a template."""

import json
import re
from html import unescape
from html.parser import HTMLParser

from dustcast_models.data.channels import CHANNELS

# What is written the same way in Chinese: the product, abbreviations in capitals, units and the names of formats.
_SAME = re.compile(
    r"dustcast|\b[A-Z][A-Z0-9.]+\b|\b(km|Excel|GeoJSON|JavaScript|Parquet|Redis)\b|"
    + "|".join(rf"(?<![a-z]){re.escape(channel.unit)}" for channel in CHANNELS.values() if channel.unit != "vehicles"),
    re.ASCII,
)
_UNSPOKEN = {"script", "style", "code", "pre"}
_SPOKEN_ATTRIBUTES = {"title", "alt", "placeholder", "aria-label", "label"}
_FIGURE_WORDS = {"name", "text", "hovertext", "hovertemplate", "ticktext", "x", "y"}


class _Texts(HTMLParser):
    def __init__(self):
        super().__init__()
        self.texts, self.skipping = [], None

    def handle_starttag(self, tag, attributes):
        attributes = dict(attributes)
        if not self.skipping and (tag in _UNSPOKEN or attributes.get("translate") == "no"):
            self.skipping = None if tag in ("input", "img") else tag
        elif not self.skipping:
            self.texts += [text for name, text in attributes.items() if name in _SPOKEN_ATTRIBUTES and text]
            if attributes.get("data-figure", "").startswith("{"):
                self.texts += _in_figure(json.loads(attributes["data-figure"]))

    def handle_endtag(self, tag):
        if tag == self.skipping:
            self.skipping = None

    def handle_data(self, data):
        if not self.skipping:
            self.texts.append(data)


def _in_figure(value, key=""):
    if isinstance(value, dict):
        return [text for key, item in value.items() for text in _in_figure(item, key)]
    if isinstance(value, list):
        return [text for item in value for text in _in_figure(item, key)]
    return [unescape(re.sub(r"%\{.*?\}|<.*?>", " ", value))] if isinstance(value, str) and key in _FIGURE_WORDS else []


def english_in(html, names=()):
    """The texts of a page that hold an English word. `names` are the users' own, such as their sites' ids."""
    parser = _Texts()
    parser.feed(html)
    return sorted({" ".join(text.split()) for text in set(parser.texts) if has_english(text, names)})


def has_english(text, names=()):
    for name in sorted(names, key=len, reverse=True):
        text = text.replace(name, " ")
    return bool(re.search(r"[A-Za-z]{2}", _SAME.sub(" ", text)))
