"""What the console's actions share: reading a form, saying who came first, and answering."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import TypeVar
from urllib.parse import urlsplit

from fastapi import Response
from fastapi.responses import JSONResponse, RedirectResponse
from pydantic import BaseModel, ValidationError

from dustcast.core.errors import Conflict, Invalid
from dustcast.core.words import say, translatable
from dustcast.core.words.formats import clock, sentences
from dustcast.planning.alert import Alert
from dustcast.web.console.deeds import Deed, Line
from dustcast.web.console.guard import local_page
from dustcast.web.console.page_request import PageRequest

Form = TypeVar("Form", bound=BaseModel)

_PROBLEMS = {
    "reason": translatable("Give a reason, on one line of up to 200 characters."),
    "note": translatable("A note is one line of up to 200 characters."),
    "assignee": translatable("Name a truck or a crew, in up to 64 characters."),
    "truck": translatable("Choose a truck."),
    "passes": translatable("A job has from 1 to 12 passes."),
    "litres": translatable("Give the litres as a whole number."),
    "water_litres": translatable("Give the litres of a pass as a whole number, from 1 to 100,000."),
    "tank_litres": translatable("Give the size of the tank as a whole number of litres."),
    "id": translatable("Give an id of up to 64 characters, on one line."),
    "name": translatable("A name is one line of up to 128 characters."),
    "site": translatable("Give the id of a site, on one line."),
    "latitude": translatable("A latitude is a number from -90 to 90."),
    "longitude": translatable("A longitude is a number from -180 to 180."),
    "timezone": translatable("Give a time zone by its name, such as Asia/Shanghai."),
    "fixed_threshold": translatable("A threshold is a number above 0."),
    "priority": translatable("A priority is a number above 0, up to 100."),
    "equipment": translatable("Choose at least one kind of equipment."),
    "no_spray_hours": translatable("Write hours like 07:00-10:00, with commas between ranges."),
    "shifts": translatable("Write hours like 07:00-10:00, with commas between ranges."),
}


class Seen(BaseModel):
    """The version of something that has no order of its own to carry it."""

    seen: int | None = None


def read(form: type[Form], fields: Mapping[str, object]) -> Form:
    try:
        return form.model_validate(fields)
    except ValidationError as error:
        names = dict.fromkeys(str(each["loc"][0]) if each["loc"] else "" for each in error.errors())
        if problems := [say(_PROBLEMS[name]) for name in names if name in _PROBLEMS]:
            raise Invalid(sentences(problems)) from None
        raise Invalid(say("The form could not be read. Reload the page and try again.")) from None


def take_seen(fields: dict[str, str]) -> int | None:
    return read(Seen, {"seen": fields.pop("seen", None)}).seen


@contextmanager
def saying_who(asking: PageRequest, kind: type[Line], alert: Alert | None = None) -> Iterator[None]:
    """Words the refusal of an action whose page was out of date. `kind` is that of the history that it names."""
    try:
        yield
    except Conflict as refusal:
        if "last_change" not in refusal.details:
            raise
        if (last := refusal.details["last_change"]) is None:
            raise Conflict(say("Nothing was done, because the plan has changed. Look again first.")) from None
        deed = Deed(kind.model_validate(last), alert=alert)
        time = clock(deed.at, asking.runtime.settings.defaults.timezone or "UTC", asking.now)
        raise Conflict(
            say("Nothing was done, because this changed at {time}: {deed}.", time=time, deed=deed.text)
        ) from None


def done(asking: PageRequest, told: str, undo: tuple[str, int] | None = None, go: str | None = None) -> Response:
    """`undo` is the address that takes the action back, and the version to send there. `go` is the page to show next.

    The console's script refreshes the page itself; without it, the browser goes back to the page it was on.
    """
    if asking.request.headers.get("accept") == "application/json":
        return JSONResponse({"told": told, "undo": undo, "go": go})
    before = urlsplit(asking.request.headers.get("referer", ""))
    return RedirectResponse(go or local_page(f"{before.path}?{before.query}".rstrip("?")), 303)
