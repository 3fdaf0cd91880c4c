import logging

import numpy as np
import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from pydantic import ValidationError

from dustcast.forecasting.surroundings import stored_weather
from dustcast.forecasting.weather.cells import Cell
from dustcast.forecasting.weather.providers import open_meteo
from dustcast.forecasting.weather.standing import WeatherStanding
from dustcast.settings.weather import WeatherSettings
from dustcast.store.db import global_key
from dustcast_models.simulation import District
from tests.forecasting.weather.provider_mocks import DAY, HOUR
from tests.support.service import NOON

ACCOUNTS = {"open-meteo": {}, "met-norway": {"contact": "it@example.org"}, "qweather": {"api_key": "the-secret"}}
SITES = {
    "a": {"latitude": 39.912345, "longitude": 116.412345},
    "next-door": {"latitude": 39.93, "longitude": 116.38},
    "hills": {"latitude": 40.3, "longitude": 116.2},
    "no-position": {"weather_from": ["hills"]},
}


@pytest.fixture
def polled(make_runtime, provider):
    def make(name="open-meteo", sites=SITES, **weather):
        weather = {"provider": name, "url": provider.url} | ACCOUNTS[name] | weather
        return make_runtime(clock=provider.clock, sites=sites, weather=weather)

    return make


def foreseen(runtime, site, time, issued_by=None):
    issued_by = issued_by or int(runtime.clock())
    weather = stored_weather(runtime.weather, runtime.settings, [site], issued_by, issued_by)
    fields = weather.at([site], np.array([0]), np.array([issued_by]), np.array([[time]]))
    return {name: round(values.item(), 3) for name, values in fields.items() if not np.isnan(values.item())}


def notices(runtime):
    return " ".join(WeatherStanding.of(runtime.weather_poller, runtime.stats).notices())


def requests_by(runtime, provider, minutes):
    provider.clock.now = NOON + 30 + 60 * minutes
    runtime.weather_poller.poll()
    return len(provider.asked)


@pytest.mark.parametrize("name", ACCOUNTS)
def test_each_provider_gives_the_same_weather_in_our_units_with_one_request_a_cell(polled, provider, name):
    runtime = polled(name)
    assert requests_by(runtime, provider, 0) == requests_by(runtime, provider, 59) == 2
    steady = {"temperature": 12.5, "humidity": 60, "wind_speed": 5, "wind_direction": 315, "cloud_cover": 80}
    steady |= {} if name == "met-norway" else {"pressure": 100.5}
    for site in SITES:
        assert foreseen(runtime, site, NOON + 3 * HOUR + 60) == steady | {"rainfall": 0.05}
    assert [foreseen(runtime, "a", NOON + hours * HOUR)["rainfall"] for hours in (2, 4, 35)] == [0, 0, 0]
    assert foreseen(runtime, "a", NOON + HOUR, issued_by=NOON) == foreseen(runtime, "elsewhere", NOON + HOUR) == {}
    assert "39.9" in str(provider.asked) and "39.91" not in str(provider.asked) and not notices(runtime)


def test_nothing_is_asked_with_no_provider_or_no_position(make_runtime, polled, provider):
    assert make_runtime(sites=SITES).weather_poller.cells() == []
    runtime = polled(sites={})
    assert requests_by(runtime, provider, 0) == 0 and "No site has a position" in notices(runtime)


def test_met_norway_is_not_asked_before_its_reply_expires_and_then_only_for_changes(polled, provider):
    runtime = polled("met-norway", {"a": SITES["a"]})
    assert [requests_by(runtime, provider, minutes) for minutes in (0, 89, 91, 180, 365)] == [1, 1, 2, 2, 3]
    assert [("if-modified-since" in asked.headers) for asked in provider.asked] == [False, True, True]
    assert len(runtime.weather.read(["\t39.9 116.4"], NOON, NOON + 9 * DAY)["issued_at"].unique()) == 2
    assert provider.asked[0].headers["user-agent"].startswith("dustcast/") and not notices(runtime)


def test_polls_are_spaced_to_keep_within_the_daily_limit_across_restarts(polled, provider):
    counts = [requests_by(polled(daily_requests=8), provider, minutes) for minutes in range(0, 1440, 120)]
    assert counts[-1] == 8


def test_polling_goes_on_after_the_clock_is_set_back_or_its_state_is_damaged(polled, provider):
    runtime = polled()
    assert [requests_by(runtime, provider, minutes) for minutes in (500_000, 0, 1)] == [2, 4, 4]
    runtime.db.client.set(global_key("weather:provider"), b"\xff")
    assert not notices(runtime) and requests_by(runtime, provider, 2) == 6


def test_qweather_takes_a_signed_token(polled, provider, tmp_path):
    key, path = Ed25519PrivateKey.generate(), tmp_path / "key.pem"
    provider.public_key = key.public_key()
    runtime = polled("qweather", api_key=None, private_key=path, key_id="KEY", project_id="PROJECT")
    assert requests_by(runtime, provider, 0) == 0 and "weather.private_key" in notices(runtime)
    pem = serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    path.write_bytes(key.private_bytes(*pem))
    assert requests_by(runtime, provider, 2) == 2 and foreseen(runtime, "a", NOON + HOUR)["temperature"] == 12.5


@pytest.mark.parametrize(
    ("fault", "cause", "quiet_minutes"),
    [
        ((500, {}, b"the-secret"), "HTTP 500", 0.9),
        ((429, {"Retry-After": "7200"}, {}), "too many requests", 119),
        ((401, {}, {}), "key was not accepted", 59),
        ((200, {}, b"<html>"), "not a forecast", 0.9),
        ((200, {}, {"hourly": []}), "not a forecast", 0.9),
        ((200, {}, {"hourly": {"time": [NOON, NOON + HOUR], "temperature_2m": [285, 286]}}), "no usable", 0.9),
        ((200, {}, {"hourly": {"time": [NOON - DAY, NOON], "temperature_2m": [5, 6]}}), "no usable", 0.9),
        ((200, {}, b" " * 2**21), "far larger", 0.9),
        ((200, {}, None), "no answer within", 0.9),
    ],
    ids=range(9),
)
def test_a_failing_provider_is_named_left_alone_and_tried_again(polled, provider, caplog, fault, cause, quiet_minutes):
    caplog.set_level(logging.DEBUG)
    runtime, provider.fault = polled(api_key="the-secret", timeout_seconds=10 if fault[2] is not None else 0.2), fault
    assert requests_by(runtime, provider, 0) == requests_by(runtime, provider, quiet_minutes) == 1
    assert cause in notices(runtime) and "the-secret" not in notices(runtime) + caplog.text
    assert foreseen(runtime, "a", NOON + HOUR) == {}
    provider.fault = None
    requests_by(polled(api_key="the-secret"), provider, quiet_minutes + 2)
    assert not notices(runtime) and foreseen(runtime, "a", NOON + 5 * HOUR)


def test_pauses_grow_and_a_cell_that_is_refused_holds_up_no_other(polled, provider):
    runtime, provider.fault = polled(), (503, {}, {})
    assert [requests_by(runtime, provider, minutes) for minutes in range(8)] == [1, 2, 2, 3, 3, 3, 3, 4]
    provider.fault = lambda asked: asked.query["latitude"] == "39.9" and (400, {}, {})
    for minutes in (20, 40):
        requests_by(runtime, provider, minutes)
    assert foreseen(runtime, "hills", NOON + HOUR) and not foreseen(runtime, "a", NOON + HOUR)


def test_a_key_goes_to_no_other_host(polled, provider):
    provider.fault = 302, {"Location": f"{provider.url}/elsewhere"}, {}
    assert requests_by(polled("qweather"), provider, 0) == 1
    other = WeatherSettings(provider="qweather", url=provider.url, api_key="the-secret", fill_past=True)
    question = open_meteo.ask_past(other, Cell(1, 2), NOON, NOON)
    assert question.url == "https://previous-runs-api.open-meteo.com/v1/forecast" and "apikey" not in question.params
    paid = open_meteo.ask(WeatherSettings(provider="open-meteo", api_key="k"), Cell(1, 2), NOON)
    assert (paid.url, paid.params["apikey"]) == ("https://customer-api.open-meteo.com/v1/forecast", "k")


@pytest.mark.parametrize(("name", "lacking"), [("met-norway", "contact"), ("qweather", "API Host")])
def test_a_provider_that_lacks_what_it_needs_is_refused(name, lacking):
    with pytest.raises(ValidationError, match=lacking):
        WeatherSettings(provider=name)


def train_on(runtime, days=20):
    district = District(1, lanes=0)
    runtime.import_readings(district.readings(NOON - days * DAY, NOON, 900).items())
    [panel] = runtime.training_history.panels(15, {district.sites[0]: NOON})
    return panel, district.sites[0]


def test_training_fills_the_past_once_with_what_was_known_before_each_hour(polled, provider):
    runtime = polled(sites={"harbour-road": SITES["a"]})
    panel, site = train_on(runtime)
    spans = [[np.datetime64(asked.query[f"{end}_date"]) for end in ("start", "end")] for asked in provider.asked]
    assert 2 <= len(spans) <= 3 and all(last - first < np.timedelta64(14, "D") for first, last in spans)
    ends = panel.ends[:-45]
    rain = panel.weather.at(panel.sites, 0 * ends, ends, ends[:, None] + 10 * HOUR)["rainfall"][:, 0]
    assert np.allclose(rain, 0.05 * ((ends + 10 * HOUR) % DAY // HOUR == 15))
    assert foreseen(runtime, site, NOON - DAY, issued_by=NOON - DAY - 17 * HOUR) == {}
    train_on(runtime)
    assert len(provider.asked) == len(spans)


def test_training_goes_on_if_the_past_cannot_be_had_and_asks_only_whom_it_was_told_to(polled, provider):
    provider.fault = 429, {}, {}
    assert not train_on(polled(sites={"harbour-road": SITES["a"]}), 2)[0].weather.sources
    assert len(provider.asked) == 1
    train_on(polled("met-norway", {"harbour-road": SITES["a"]}, past_url=provider.url), 2)
    assert len(provider.asked) == 1
