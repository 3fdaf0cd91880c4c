"""The Jinja environment of pages and reports, with the catalogue and the formats in it."""

from collections.abc import Callable

from jinja2 import Environment, PackageLoader, StrictUndefined, pass_context

from dustcast.core.words import formats, say, say_as, say_count, spoken

_FORMATS = ("number", "percent", "duration", "day", "date_and_time", "listed", "series", "sentences", "sentence")


def environment(package: str) -> Environment:
    """For the templates in the package's folder `templates`."""
    templates = Environment(
        loader=PackageLoader(package),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    templates.globals |= {"say": say, "say_as": say_as, "say_count": say_count, "spoken": spoken}
    templates.filters |= {name: _each_time(getattr(formats, name)) for name in _FORMATS}
    return templates


def _each_time(format: Callable[..., str]) -> Callable[..., str]:
    """Jinja works a plain filter on a constant out once, which would keep it in the first reader's language."""
    return pass_context(lambda _context, *given, **named: format(*given, **named))
