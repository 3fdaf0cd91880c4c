"""Positions in the datums of Chinese maps, to and from WGS-84.

Amap and Tencent use GCJ-02, which moves a place by some hundreds of metres. Baidu uses BD-09, which moves it again.
Neither moves a place outside mainland China.
"""

import cmath
import itertools
import math
from typing import Literal

Datum = Literal["wgs84", "gcj02", "bd09"]

# GCJ-02 is defined on Krasovsky's ellipsoid.
_RADIUS, _ECCENTRICITY_SQUARED = 6_378_245, 0.006_693_421_622_965_943

# Longitude,latitude. This is no border: it runs a little outside the land in which maps are shifted, and the last two
# rings cut out Hong Kong and Macao.
_OUTLINE = (
    """73.4,39.5 74.6,40.7 76.5,41.1 80,42.2 80.2,44.2 79.7,45.1 82.2,45.6 82.7,47.3 85.4,47.2 85.6,48.5 87.3,49.3
    88.2,49.1 91,47 91.1,45.4 95.5,44.4 96.5,42.9 101.5,42.7 105,41.8 107.3,42.6 110.3,42.9 111.7,43.8 111.3,44.5
    111.9,45.2 113.6,44.9 116.5,46.5 119.6,46.8 118.4,47.8 115.4,47.7 116.6,50 117.9,49.7 119.1,50.3 120.6,52.1
    119.9,52.7 120.9,53.4 123.5,53.7 126.2,52.9 127.7,50.2 128,49.7 130.8,49 131.2,47.9 134.6,48.6 135.1,48.3 134.1,46.3
    133.2,44.9 131.4,44.8 131.4,42.9 130.7,42.3 129.9,42.8 129.7,42.3 128.3,41.3 126.9,41.6 126.1,40.8 124.5,40.05
    124.2,39.6 123.5,37 123.5,30 121,26.5 119.9,25 117.3,23 114.7,21.7 112.5,20.5 111,17.8 108.3,17.8 108,21.45
    106.6,21.9 106.5,22.8 105.3,23.1 103.95,22.45 102.4,22.6 101.8,22.3 101.9,21.05 100.1,21.3 99.1,22 98.7,23.9
    97.5,23.8 97.5,24.9 98.5,26 98.4,27.4 97.3,28.1 96,29 94.5,29 92,27.7 90,28.1 88.9,27.2 88.6,27.9 86,27.85 81.1,30
    78.7,31.2 78.3,32.6 78.9,33.5 77.7,35.4 75.8,36 74.4,37 73.6,38.6""",
    """113.82,22.18 113.87,22.42 113.96,22.47 114.06,22.505 114.115,22.527 114.16,22.553 114.225,22.54 114.44,22.56
    114.5,22.15 113.9,22.14""",
    "113.532,22.213 113.565,22.215 113.61,22.16 113.59,22.105 113.55,22.105 113.548,22.15 113.528,22.183 113.537,22.2",
)
_RINGS = [[complex(*map(float, corner.split(","))) for corner in ring.split()] for ring in _OUTLINE]
_EDGES = [edge for ring in _RINGS for edge in itertools.pairwise([*ring, ring[0]])]


def from_wgs84(latitude: float, longitude: float, datum: Datum) -> tuple[float, float]:
    """The latitude and longitude that a map in `datum` needs to show the place."""
    if datum == "wgs84" or not on_mainland(latitude, longitude):
        return latitude, longitude
    return _degrees(_shifted(complex(longitude, latitude), datum))


def to_wgs84(latitude: float, longitude: float, datum: Datum) -> tuple[float, float]:
    """The true latitude and longitude of a place that was read from a map in `datum`."""
    if datum == "wgs84":
        return latitude, longitude
    given = place = complex(longitude, latitude)
    # The shift has no inverse in closed form, but varies so slowly that each round gains about two digits.
    for _ in range(4):
        place += given - _shifted(place, datum)
    return _degrees(place) if on_mainland(place.imag, place.real) else (latitude, longitude)


def on_mainland(latitude: float, longitude: float) -> bool:
    crossed = (
        longitude < one.real + (latitude - one.imag) * (other - one).real / (other - one).imag
        for one, other in _EDGES
        if (one.imag > latitude) != (other.imag > latitude)
    )
    return sum(crossed) % 2 == 1


def _degrees(place: complex) -> tuple[float, float]:
    return round(place.imag, 7), round(place.real, 7)


def _shifted(place: complex, datum: Datum) -> complex:
    """A place is longitude + latitude * 1j."""
    x, y = place.real - 105, place.imag - 35
    ripple, root = _waves(x, (20, 1 / 6), (20, 1 / 2)), math.sqrt(abs(x))
    north = -100 + 2 * x + 3 * y + 0.2 * y * y + 0.1 * x * y + 0.2 * root
    north += ripple + _waves(y, (20, 1), (40, 3), (160, 12), (320, 30))
    east = 300 + x + 2 * y + 0.1 * x * x + 0.1 * x * y + 0.1 * root
    east += ripple + _waves(x, (20, 1), (40, 3), (150, 12), (300, 30))
    angle = math.radians(place.imag)
    flattening = 1 - _ECCENTRICITY_SQUARED * math.sin(angle) ** 2
    meridian = _RADIUS * (1 - _ECCENTRICITY_SQUARED) / flattening**1.5
    parallel = _RADIUS * math.cos(angle) / math.sqrt(flattening)
    place += complex(math.degrees(east / parallel), math.degrees(north / meridian))
    if datum == "gcj02":
        return place
    length = abs(place) + 2e-5 * math.sin(math.radians(3000 * place.imag))
    turn = cmath.phase(place) + 3e-6 * math.cos(math.radians(3000 * place.real))
    return cmath.rect(length, turn) + complex(0.0065, 0.006)


def _waves(degrees: float, *waves: tuple[float, float]) -> float:
    """In metres. Each wave is a height and half a wavelength."""
    return 2 / 3 * sum(height * math.sin(math.pi * degrees / half) for height, half in waves)
