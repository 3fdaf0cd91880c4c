"""The Jinja environment of pages and reports, with the catalogue and the formats in it."""

from collections.abc import Callable, Mapping

from jinja2 import Environment, PackageLoader, StrictUndefined, pass_context

from dustcast.core.words import formats, say, say_as, say_count, spoken

_FORMATS = ("number", "percent", "duration", "day", "listed", "series", "sentences", "sentence")


def environment(package: str, filters: Mapping[str, Callable[..., str]] | None = None) -> Environment:
    """For the templates in the package's folder `templates`. `filters` are further ones that make words."""
    templates = Environment(
        loader=PackageLoader(package),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    templates.globals |= {"say": say, "say_as": say_as, "say_count": say_count, "spoken": spoken}
    wording = {**{name: getattr(formats, name) for name in _FORMATS}, **(filters or {})}
    templates.filters |= {name: _each_time(each) for name, each in wording.items()}
    return templates


def _each_time(format: Callable[..., str]) -> Callable[..., str]:
    """Jinja works a plain filter on a constant out once, which would keep it in the first reader's language."""
    return pass_context(lambda _context, *given, **named: format(*given, **named))
