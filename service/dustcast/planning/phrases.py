"""The words for planning's codes."""

from collections.abc import Iterable, Mapping
from functools import reduce

from dustcast.core.words import say, translatable

HOLDS = {
    "frost": translatable("the road could freeze"),
    "rain": translatable("rain has wetted the road or is forecast"),
    "fog": translatable("the rise came with near-saturated air (likely fog)"),
    "wind": translatable("it is too windy for a mist cannon"),
    "sensor_fault": translatable("the sensor cannot be trusted"),
    "maintenance": translatable("the site is under maintenance"),
    "no_spray_hours": translatable("the episode falls in no-spray hours"),
    "min_interval": translatable("the last pass was too recent"),
    "daily_limit": translatable("the daily limit of passes is used up"),
    "easing": translatable("the air is back under the threshold"),
    "off_shift": translatable("no truck is on shift while a pass would help"),
    "no_truck": translatable("no truck can make the pass"),
    "road_wet": translatable("the road is still wet from the last pass"),
    "routine_round": translatable("a routine round covers the episode"),
    "little_benefit": translatable("one would cover too little dust to be worth the trip"),
    "next_cycle": translatable("the next cycle will choose one if it is needed"),
}
# For a column's heading.
HOLD_NAMES = {
    "frost": translatable("frost"),
    "rain": translatable("rain"),
    "fog": translatable("fog"),
    "wind": translatable("wind"),
    "sensor_fault": translatable("sensor fault"),
    "maintenance": translatable("maintenance"),
    "no_spray_hours": translatable("no-spray hours"),
    "min_interval": translatable("too soon"),
    "daily_limit": translatable("daily limit"),
    "off_shift": translatable("off shift"),
    "no_truck": translatable("no truck"),
    "little_benefit": translatable("little benefit"),
}
FAULTS = {
    "silent": translatable("missing"),
    "stuck": translatable("stuck"),
    "saturated": translatable("saturated"),
    "spike": translatable("spiking"),
}
EQUIPMENT = {"water_truck": translatable("water truck"), "mist_cannon": translatable("mist cannon")}
URGENCIES = {"low": translatable("low"), "medium": translatable("medium"), "high": translatable("high")}
PASS_STATES = {
    "planned": translatable("planned"),
    "under_way": translatable("under way"),
    "done": translatable("done"),
    "unconfirmed": translatable("unconfirmed"),
    "missed": translatable("missed"),
    "cancelled": translatable("cancelled"),
}
# Why an alert ended, or a pass was missed, cancelled or taken from its truck.
REASONS = HOLDS | {
    "cleared": translatable("cleared"),
    "forecast_withdrawn": translatable("the forecast was withdrawn"),
    "data_lost": translatable("usable readings stopped"),
    "dismissed": translatable("dismissed"),
    "missed": translatable("its last pass was not made"),
    "overridden": translatable("a dispatcher ordered a pass instead"),
    "undone": translatable("undone"),
    "not_owed": translatable("the round is no longer due"),
    "blocked": translatable("the road is blocked"),
    "unsafe": translatable("it is not safe"),
    "no_water": translatable("no water"),
    "breakdown": translatable("the truck has broken down"),
    "other": translatable("another reason"),
}
NO_TRUCK = {
    "no_position": translatable("No truck can be routed here, because the site has no position."),
    "no_equipment": translatable("No truck in service has the equipment for the next pass."),
    "tank_too_small": translatable("No truck in service holds enough water for the next pass."),
    "out_of_service": translatable("Every truck that could make the next pass is out of service."),
    "off_shift": translatable("No truck is on shift for the next pass."),
    "out_of_reach": translatable("No truck can get here in time for the next pass."),
    "over_budget": translatable("The day's budget leaves nothing for the next pass."),
    "not_planned": translatable("The next pass has no truck, because the routes could not be planned."),
}


def named(words: Mapping[str, str], code: str) -> str:
    """A code that the table lacks stays as it is."""
    return say(words[code]) if code in words else code


def all_named(words: Mapping[str, str], codes: Iterable[str]) -> str:
    """They are clauses, which some languages do not join as they join things."""
    first, *others = [named(words, code) for code in codes] or [""]
    return reduce(lambda said, more: say("{clause} and {next_clause}", clause=said, next_clause=more), others, first)
