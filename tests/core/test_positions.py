import random

import pytest

from dustcast.core.positions import from_wgs84, on_mainland, to_wgs84
from dustcast.settings.load import Settings

MAINLAND = """Harbin 45.8 126.53, Heihe 50.245 127.5, Manzhouli 49.6 117.38, Erenhot 43.65 111.98, Kashgar 39.47 75.99,
Horgos 44.21 80.42, Lhasa 29.65 91.1, Ruili 24.01 97.85, Dongxing 21.55 107.97, Sanya 18.25 109.51, Luohu 22.54 114.12,
Shekou 22.48 113.92, Gongbei 22.225 113.55, Hengqin 22.13 113.52, Xiamen 24.48 118.09, Zhoushan 30 122.2,
Weihai 37.5 122.12, Dandong 40.12 124.38, Hunchun 42.86 130.37"""
ELSEWHERE = """Seoul 37.57 126.98, Pyongyang 39.03 125.75, Ulaanbaatar 47.92 106.92, Vladivostok 43.12 131.89,
Taipei 25.03 121.56, Kowloon 22.32 114.17, YuenLong 22.44 114.03, Macao 22.16 113.57, Hanoi 21.03 105.85,
Delhi 28.61 77.21, Kathmandu 27.72 85.32, Almaty 43.24 76.89, Fukuoka 33.59 130.4, London 51.5 -0.1, Pole 90 0"""


def places(text):
    return {name: (float(north), float(east)) for name, north, east in map(str.split, text.split(","))}


@pytest.mark.parametrize(("datum", "shifted"), [("gcj02", (39.916404, 116.410244)), ("bd09", (39.9227, 116.416627))])
def test_a_place_in_beijing(datum, shifted):
    assert from_wgs84(39.915, 116.404, datum) == pytest.approx(shifted, abs=1e-6)
    assert to_wgs84(*shifted, datum) == pytest.approx((39.915, 116.404), abs=1e-6)


def test_only_the_mainland_is_shifted():
    assert [name for name, place in places(MAINLAND).items() if not on_mainland(*place)] == []
    for name, place in places(ELSEWHERE).items():
        assert from_wgs84(*place, "gcj02") == to_wgs84(*place, "bd09") == place, name


def test_there_and_back_is_within_a_few_centimetres():
    draw = random.Random(0)
    for place in [*places(MAINLAND).values(), *((draw.uniform(24, 40), draw.uniform(100, 117)) for _ in range(200))]:
        for datum in ("wgs84", "gcj02", "bd09"):
            assert to_wgs84(*from_wgs84(*place, datum), datum) == pytest.approx(place, abs=3e-7)


def test_sites_and_depots_inherit_the_datum_and_are_converted_once():
    amap, true = {"latitude": 39.916404, "longitude": 116.410244}, {"latitude": 39.915, "longitude": 116.404}
    places = {"a": amap, "b": true | {"datum": "wgs84"}}
    fleet = {"depots": places, "refills": {"c": amap}, "trucks": {"t": {"depot": "a", "tank_litres": 1}}}
    settings = Settings(defaults={"datum": "gcj02"}, sites=places, fleet=fleet)
    again = Settings(**settings.model_dump(include={"defaults", "sites", "fleet"}, exclude_unset=True))
    for each in (settings, again, Settings(sites=settings.sites, fleet=settings.fleet)):
        for place in (*each.sites.values(), *each.fleet.depots.values(), *each.fleet.refills.values()):
            assert (place.latitude, place.longitude) == pytest.approx((39.915, 116.404), abs=1e-6)
