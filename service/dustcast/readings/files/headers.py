"""Works out what one header, or one parameter name in a long table, stands for."""

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache

from dustcast.core.units import plain_signs, unit_name, units_of
from dustcast.readings.files.vocabulary import BETTER_NAMES, FLAG_SENSES, NAMES, ROLES, SHORT_NAMES, WORDS
from dustcast_models.data.channels import CHANNELS
from dustcast_models.errors import DustcastError

_CHANNEL = {name: channel for table in (NAMES, SHORT_NAMES) for channel in table for name in table[channel].split()}
_DISTINCTIVE = {name for names in NAMES.values() for name in names.split()}
_ROLE = {name: (role, place) for role, names in ROLES.items() for place, name in enumerate(names.split())}
_SENSE = {word: sense for sense, words in WORDS.items() for word in words.split()}
_KNOWN = _CHANNEL.keys() | _SENSE.keys()
_LONGEST_WORD = max(map(len, _KNOWN))
_BEYOND_ASCII = {word for word in (*_KNOWN, *_ROLE) if len(word) > 1 and not word.isascii()}
_BEYOND_ASCII |= {"°C", "°F", "ºC", "ºF", "(°)", "[°]", "\N{MICRO SIGN}g", "μg", "m³", "m²", "℃", "㎍"}

NO_READING = frozenset({"not a reading", *FLAG_SENSES})

_LONGEST_HEADER = 300
_BRACKETS = re.compile(r"[(\[{【]([^()\[\]{}【】]*)[)\]}】]")
_UNIT_LIKE = re.compile(
    r"(?i)[a-zμ#微毫克米公里千瓦辆대]+ ?/ ?[^\W\d_]+\^?\d?|° ?[cfk]?(?![a-z])|%(?:rh)?|pp[bm]v?(?![a-z])"
)
_FOLDS = (
    (r"(?i)</?su[bp]>", ""),
    (r"(?i)partic\w+(?: matter)?[\s(<≤]*(2[.,]5|10) ?(?:[μu]m|microns?)\b", r" pm\1 "),
    (r"(?i)aqi & speciation", " alt "),
    (r"[IC]?AQI|(?i:aqi(?![a-z]))", " aqi "),
    (r"(?i)(?:daily|weekly|monthly|yearly|event)[ _]?(?=rain)", " cumulative "),
    (r"(?i)^(?:avg|average|mean)[ _](?=[mk]ph$)", "speed "),
    (r"(?i)pm[\s_(-]*2[\s._,p-]?5(?!\d)", " pm25 "),
    # Where PM10 is written pm100, pm10 is PM1.0: the two then tie, and the user chooses.
    (r"(?i)pm[\s_(-]*10(?:[._ ]?0)?(?!\d)", " pm10 "),
    (r"(?i)pm[\s_(-]*(?:1[._, ]0|0[._, ]\d|1(?!\d))", " pm1x "),
    (r"(?i)cf[\s_=]*1(?!\d)", " cf1 "),
    (r"(?<=[a-z])(?=\d+(?:Hour|Min))", " "),
    (r"(?<=[a-z\d])(?=[A-Z][a-z])|(?<=[a-z]{2})(?=[A-Z])|(?<=[A-Z]{2})(?=[A-Z][a-z]{2})", " "),
    (r"(?i)(?<![a-z\d])(?:1[\s_-]*(?:hours?|hrs?|h|시간|小时)|\d+[\s_-]*min(?:ute)?s?)(?![a-z])", " mean "),
    (r"(?i)(?<![a-z\d])\d+[\s_-]*(?:hours?|hrs?|h|시간|小时)(?![a-z])", " rolling "),
)


@dataclass(frozen=True)
class Measure:
    """A header that names a channel. `unit` is as written, and may be unknown."""

    channel: str
    unit: str | None
    preference: int
    words: frozenset[str]
    unknown: frozenset[str]

    @property
    def unit_fits(self) -> bool:
        return self.unit is None or unit_name(self.unit) in units_of(self.channel, period_seconds=60)


def compact(header: str) -> str:
    """The header without case, spaces or punctuation."""
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", header[:_LONGEST_HEADER]).casefold())


def bare(header: str) -> str:
    """Likewise, and without what it has in brackets."""
    return compact(_BRACKETS.sub("", unicodedata.normalize("NFKC", header[:_LONGEST_HEADER])))


def known_words_in(text: str, expected: Iterable[str]) -> int:
    """How many of the words and unit signs that lie outside ASCII occur in the text."""
    return sum(word in text for word in _BEYOND_ASCII.union(expected) if not word.isascii())


def role_of(header: str) -> str:
    """The column's role, or "" if it has none."""
    return ranked_role(header)[0]


@lru_cache(maxsize=16_384)
def ranked_role(header: str) -> tuple[str, int]:
    """With the header's place among the names for that role."""
    return _ROLE.get(compact(header)) or _ROLE.get(bare(header), ("", 0))


def senses(header: str) -> set[str]:
    """The kinds of word in a header, as `vocabulary.WORDS` names them, and "unknown" for any other."""
    return {_SENSE.get(word, "unknown") for word in words(header) if not word.isdigit()}


def stated_unit(header: str, channel: str) -> str | None:
    """The unit in a header that the user has assigned to a channel."""
    text, unit = take_unit(header)
    return unit or _unit_among(words(text), channel)[0]


@lru_cache(maxsize=16_384)
def measure_of(header: str) -> Measure | None:
    text, unit = take_unit(header)
    found = words(text)
    names = [word for word in found if word in _CHANNEL]
    # A short name beside a full one is just a word, as "at" is in "PM2.5 at Bridge Street".
    names = [name for name in names if name in _DISTINCTIVE] or [name for name in names if name != "count"] or names
    channels = {_CHANNEL[name] for name in names}
    if len(channels) != 1:
        return None
    (channel,) = channels
    rest = [word for word in found if _CHANNEL.get(word) != channel]
    if unit is None:
        unit, rest = _unit_among(rest, channel)
    kinds = [_SENSE.get(word) for word in rest]
    unknown = frozenset(word for word, kind in zip(rest, kinds, strict=True) if kind in (None, "time", "elsewhere"))
    if NO_READING.intersection(kinds) or (names[0] in _DISTINCTIVE and {"count", "counts", "flow"} & unknown):
        return None
    at = found.index(names[0])
    beside = {_SENSE.get(word) for word in found[max(at - 1, 0) : at + 2]}
    if "elsewhere" in beside and CHANNELS[channel].group == "weather":
        return None
    preference = ("preferred" in kinds or names[0] in BETTER_NAMES) - sum(kind == "second best" for kind in kinds)
    measure = Measure(channel, unit or _strange_unit(text, unknown), preference, frozenset(rest), unknown)
    outside = unknown & set(words(_BRACKETS.sub(" ", text)))
    if outside and names[0] not in _DISTINCTIVE and not (unit and measure.unit_fits and len(names[0]) > 1):
        return None
    return measure


def best_of(channel: str, rivals: dict[int, Measure], names: list[str]) -> int:
    """The place of the one measure to use. Raises DustcastError if several are equally good."""

    def rank(measure: Measure) -> tuple[bool, int, bool]:
        # For a pollutant, an unknown word such as "corrected" may mark the better column, so it settles nothing.
        return measure.unit_fits, measure.preference, CHANNELS[channel].group == "pollutant" or not measure.unknown

    top = max(map(rank, rivals.values()))
    tied = [place for place, measure in rivals.items() if rank(measure) == top]
    units = {unit_name(rivals[place].unit or ""): place for place in tied}
    if len(units) == len(tied) and None not in units and len({rivals[place].words for place in tied}) == 1:
        return units.get(CHANNELS[channel].unit, tied[0])
    if len(tied) > 1:
        first = names[tied[0]] if names.count(names[tied[0]]) == 1 else f"#{tied[0] + 1}"
        listed = " and ".join(repr(names[place]) for place in tied[:6])
        raise DustcastError(f"{listed} could each be {channel}; choose one, as in --column '{channel}={first}'")
    return tied[0]


@lru_cache(maxsize=16_384)
def words(header: str) -> tuple[str, ...]:
    """The header's words, joined or split wherever that gives words of the vocabulary."""
    text = unicodedata.normalize("NFKC", header[:_LONGEST_HEADER])
    for pattern, replacement in _FOLDS:
        text = re.sub(pattern, replacement, text)
    tokens = re.findall(r"[a-z]+\d*|\d+|[^\W\da-z_]+", text.casefold())
    found: list[str] = []
    while tokens:
        size = next((size for size in (4, 3, 2) if "".join(tokens[:size]) in _KNOWN), 1)
        word, tokens = "".join(tokens[:size]), tokens[size:]
        found += _split(word) or [word]
    return tuple(found)


@lru_cache(maxsize=16_384)
def _split(word: str) -> tuple[str, ...]:
    if word in _KNOWN:
        return (word,)
    shortest = 3 if word.isascii() else 1
    for cut in range(min(len(word) - shortest, _LONGEST_WORD), shortest - 1, -1):
        if word[:cut] in _KNOWN and (rest := _split(word[cut:])):
            return (word[:cut], *rest)
    return ()


def take_unit(header: str) -> tuple[str, str | None]:
    """Removes a unit that cannot be mistaken for a word: one in brackets, or with a sign such as / or °."""
    text = plain_signs(header[:_LONGEST_HEADER])
    spans = [(match, match[1]) for match in _BRACKETS.finditer(text) if unit_name(match[1])]
    spans = spans or [(match, match[0]) for match in _UNIT_LIKE.finditer(text)]
    if not spans:
        return text, None
    match, unit = spans[-1]
    return f"{text[: match.start()]} {text[match.end() :]}", unit.strip()


def _unit_among(found: list[str] | tuple[str, ...], channel: str) -> tuple[str | None, list[str]]:
    known = units_of(channel, period_seconds=60)
    for size in (4, 3, 2, 1):
        for start in range(len(found) - size, -1, -1):
            spelled = "".join(found[start : start + size])
            name = unit_name(spelled) or unit_name(spelled.replace("per", "/"))
            if name in known:
                return name, [*found[:start], *found[start + size :]]
    return None, list(found)


def _strange_unit(text: str, unknown: frozenset[str]) -> str | None:
    """Unknown words in closing brackets stand where a unit would, so they must not pass for no unit."""
    last = next((match for match in _BRACKETS.finditer(text) if not text[match.end() :].strip()), None)
    return last[1] if last and any(word in unknown and not word.isdigit() for word in words(last[1])) else None
