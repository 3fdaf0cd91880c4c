"""A run sheet in the driver's words, for the page and the truck's chat. The text is not escaped for any markup."""

from datetime import datetime

from dustcast.core.words import formats, say, translatable
from dustcast.planning.driving.memory import Notice
from dustcast.planning.driving.sheet import Call
from dustcast.planning.phrases import HOLDS
from dustcast_models.data.channels import CHANNELS

OBSTACLES = {
    "blocked": translatable("The road is blocked"),
    "unsafe": translatable("It is not safe"),
    "no_water": translatable("Out of water"),
    "breakdown": translatable("The truck or its pump has broken down"),
    "other": translatable("Another reason"),
}
_ENDS = {
    "cleared": translatable("The dust has cleared."),
    "forecast_withdrawn": translatable("Dust is no longer forecast there."),
}


def title_of(call: Call) -> str:
    if call.kind == "refill":
        return say("Refill at {place}", place=call.name)
    return say("Back to depot: {place}", place=call.name) if call.kind == "return" else call.name


def work_of(call: Call) -> str:
    if call.own is None:
        return ""
    litres = formats.number(call.own.litres, 0)
    if call.own.equipment == "mist_cannon":
        return say("Mist cannon, {litres} L", litres=litres)
    return say("Water the road, {litres} L", litres=litres)


def reason_of(call: Call) -> str:
    own, alert = call.own, call.alert
    if own and own.purpose == "round":
        return say("Routine round.")
    if own is None or alert is None:
        return ""
    if own.purpose in ("job", "override"):
        change = "opened" if own.purpose == "job" else "overridden"
        note = next((entry.note for entry in reversed(alert.history) if entry.change == change), None)
        return say("Ordered by the dispatcher: {reason}", reason=note) if note else say("Ordered by the dispatcher.")
    pollutants = formats.listed(say(CHANNELS[name].label) for name in alert.pollutants)
    if alert.basis == "forecast":
        return say("High dust is forecast ({pollutants}).", pollutants=pollutants)
    return say("High dust has been measured ({pollutants}).", pollutants=pollutants)


def news_of(notice: Notice, timezone: str, now: datetime) -> str:
    """What has happened to the stop, and what that means for the driver."""
    time, by = formats.clock(notice.at, timezone, now), notice.by
    if notice.kind == "service":
        return say("{name} changed the truck's status at {time}.", name=by, time=time)
    if notice.kind == "retimed":
        return say("Its time is now {time}.", time=formats.clock(notice.new_time or now, timezone, now))
    if notice.kind == "moved":
        return say("Another truck ({truck}) has it now. Do not go.", truck=notice.truck)
    if notice.kind == "done":
        if by is None:
            return say("Another truck has done it. Do not go.")
        return say("{name} marked it as done at {time}.", name=by, time=time)
    if notice.kind == "missed":
        return say("{name} marked it as not done at {time}.", name=by, time=time)
    if notice.reason in HOLDS:
        hold = say(HOLDS[notice.reason])
        return say("It was called off at {time}: {reason}. Do not go.", time=time, reason=hold)
    if by:
        return say("{name} called it off at {time}. Do not go.", name=by, time=time)
    cause = say(_ENDS[notice.reason]) if notice.reason in _ENDS else ""
    return formats.sentences([cause, say("It was called off at {time}. Do not go.", time=time)])
