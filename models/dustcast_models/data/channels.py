"""The one table of measured channels. Schemas, storage, smoothing and docs derive from it."""

from dataclasses import dataclass
from typing import Literal

from dustcast_models.translatable import translatable

Kind = Literal["air", "traffic"]
Group = Literal["pollutant", "weather", "traffic"]
Averaging = Literal["mean", "sum", "direction", "by_volume"]
Pollutant = Literal["pm25", "pm10", "no2", "so2", "o3", "co", "tsp"]


@dataclass(frozen=True)
class Channel:
    """A measured quantity. Values outside `low` to `high` cannot be measurements and are refused."""

    name: str
    label: str
    group: Group
    unit: str
    low: float
    high: float
    averaging: Averaging = "mean"

    @property
    def kind(self) -> Kind:
        return "traffic" if self.group == "traffic" else "air"


_VEHICLES = translatable("vehicles")
# Packed rows in Redis follow this order, so a new channel goes at the end of its kind.
_TABLE = (
    Channel("pm25", "PM2.5", "pollutant", "µg/m³", -10, 100_000),
    Channel("pm10", "PM10", "pollutant", "µg/m³", -10, 100_000),
    Channel("no2", "NO2", "pollutant", "µg/m³", -10, 100_000),
    Channel("so2", "SO2", "pollutant", "µg/m³", -10, 100_000),
    Channel("o3", "O3", "pollutant", "µg/m³", -10, 100_000),
    Channel("co", "CO", "pollutant", "mg/m³", -10, 100_000),
    Channel("temperature", translatable("Temperature"), "weather", "°C", -80, 80),
    Channel("humidity", translatable("Humidity"), "weather", "%", 0, 105),
    Channel("pressure", translatable("Pressure"), "weather", "kPa", 40, 115),
    Channel("wind_speed", translatable("Wind speed"), "weather", "m/s", 0, 120),
    Channel("wind_direction", translatable("Wind direction"), "weather", "°", 0, 360, "direction"),
    Channel("illumination", translatable("Illumination"), "weather", "lux", 0, 250_000),
    Channel("radiation", translatable("Radiation"), "weather", "W/m²", -50, 2_500),
    Channel("rainfall", translatable("Rainfall"), "weather", "mm/min", 0, 50),
    Channel("tsp", "TSP", "pollutant", "µg/m³", -10, 100_000),
    Channel("speed", translatable("Speed"), "traffic", "km/h", 0, 300, "by_volume"),
    Channel("volume", translatable("Volume"), "traffic", _VEHICLES, 0, 1_000_000, "sum"),
    Channel("buses", translatable("Buses"), "traffic", _VEHICLES, 0, 1_000_000, "sum"),
    Channel("cars", translatable("Cars"), "traffic", _VEHICLES, 0, 1_000_000, "sum"),
    Channel("trucks", translatable("Freight trucks"), "traffic", _VEHICLES, 0, 1_000_000, "sum"),
    Channel("motorcycles", translatable("Motorcycles"), "traffic", _VEHICLES, 0, 1_000_000, "sum"),
    Channel("bicycles", translatable("Bicycles"), "traffic", _VEHICLES, 0, 1_000_000, "sum"),
    Channel("occupancy", translatable("Occupancy"), "traffic", "%", 0, 100),
    Channel("headway_distance", translatable("Headway distance"), "traffic", "m", 0, 100_000),
    Channel("headway_time", translatable("Headway time"), "traffic", "s", 0, 86_400),
    Channel("fleet_length", translatable("Fleet length"), "traffic", _VEHICLES, 0, 10_000),
)

CHANNELS = {channel.name: channel for channel in _TABLE}
KINDS: tuple[Kind, ...] = ("air", "traffic")
FIELDS = {kind: tuple(channel.name for channel in _TABLE if channel.kind == kind) for kind in KINDS}
POLLUTANTS = tuple(channel.name for channel in _TABLE if channel.group == "pollutant")
INDEX_POLLUTANTS = tuple(name for name in POLLUTANTS if name != "tsp")
"""Those that air quality indices are made of."""
WEATHER = tuple(channel.name for channel in _TABLE if channel.group == "weather")
