"""The words for what moved a forecast."""

from datetime import datetime
from zoneinfo import ZoneInfo

from dustcast.core.words import say, translatable

GROUPS = {
    "daily_pattern": translatable("Daily pattern"),
    "recent_pm": translatable("Recent levels"),
    "wind": translatable("Wind"),
    "traffic": translatable("Traffic"),
    "other_weather": translatable("Other weather"),
    "humidity": translatable("Humidity"),
    "other_pollutants": translatable("Other pollutants"),
    "neighbours": translatable("Neighbours"),
    "wind_forecast": translatable("Wind forecast"),
    "rain_forecast": translatable("Rain forecast"),
    "other_forecast": translatable("Other forecast weather"),
}
CAUSES = {
    "wind": translatable("wind"),
    "light_wind": translatable("light wind"),
    "rain": translatable("rain"),
    "rising_upwind": translatable("rising upwind"),
    "falling_upwind": translatable("falling upwind"),
    "dirtier_upwind": translatable("dirtier upwind"),
    "cleaner_upwind": translatable("cleaner upwind"),
    "rising_nearby": translatable("rising nearby"),
    "falling_nearby": translatable("falling nearby"),
    "dirtier_nearby": translatable("dirtier nearby"),
    "cleaner_nearby": translatable("cleaner nearby"),
}
WINDS = {
    "north": translatable("north wind"),
    "north-east": translatable("north-east wind"),
    "east": translatable("east wind"),
    "south-east": translatable("south-east wind"),
    "south": translatable("south wind"),
    "south-west": translatable("south-west wind"),
    "west": translatable("west wind"),
    "north-west": translatable("north-west wind"),
}


def cause_in_words(kind: str, direction: str | None, since: datetime | None, timezone: str) -> str:
    cause = say(WINDS[direction]) if direction else say(CAUSES[kind])
    if since is None:
        return cause
    return say("{weather} from {time}", weather=cause, time=f"{since.astimezone(ZoneInfo(timezone)):%H:%M}")
