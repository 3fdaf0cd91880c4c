"""Weather forecasts and neighbours in the live service."""

from dataclasses import replace

import numpy as np
import pytest

from dustcast.buckets.history_panels import panels_from_history
from dustcast.forecasting.surroundings import surround
from dustcast.store.db import shard_of
from dustcast.store.model_records import Choices
from dustcast_models.data.panel import Origins
from dustcast_models.modelling.forecaster import FORECAST_FIELDS
from dustcast_models.serving.issuing import issue_forecasts
from dustcast_models.simulation import District
from tests.support.console import signed_in
from tests.support.service import NOON
from tests.support.weather import HOUR, hourly

DAY = 24 * HOUR


def test_the_shards_of_a_cycle_forecast_what_one_process_does_from_the_history(make_service):
    district = District(6, lanes=0, fronts=tuple(NOON + 4 * HOUR - 60 * HOUR * number for number in range(10)))
    sites = {site: {"latitude": north, "longitude": east} for site, (north, east) in district.positions.items()}
    del sites["quarry-lane"]
    service = make_service(defaults={"step_minutes": 60}, sites=sites)
    runtime = service.runtime
    assert len({shard_of(site) for site in district.sites}) > 3
    runtime.import_readings([("air", district.readings(NOON - 24 * DAY, NOON, HOUR)["air"])])
    runtime.weather.add(district.weather_forecasts(NOON - 24 * DAY, NOON + 1), NOON)
    panels = runtime.training_history.panels(60, dict.fromkeys(district.sites, NOON))
    runtime.trainer.train(panels, Choices(options={"max_steps": 5, "members": 1}))
    service.http.post("/v1/weather", json=hourly(NOON, NOON + 1, wind_speed=[30] * 20)).raise_for_status()
    service.cycle()

    [bare] = panels_from_history(runtime.history, runtime.clock())
    [whole] = surround(runtime.settings, [bare], district.weather_forecasts(NOON - 3 * DAY, NOON + 1))
    model, spec = runtime.serving_models("cpu").loaded(60).model, runtime.settings.model.spec(60)
    origins = Origins(np.arange(6), np.full(6, whole.length - 1))

    def offline(panel):
        issued = issue_forecasts(model, spec, panel, origins, runtime.settings.thresholds(panel.sites, spec.targets))
        return np.stack([getattr(issued.forecast, name) for name in FORECAST_FIELDS], axis=2)

    live = np.stack([runtime.forecasts.latest(site).values for site in whole.sites])
    np.testing.assert_allclose(live, offline(whole), rtol=1e-3, atol=1e-3)
    for lacking in ("weather", "neighbours"):
        without = replace(whole, **{lacking: getattr(bare, lacking)})
        assert np.abs(live - offline(without)).max() > 0.1, lacking

    [point, *_] = service.site(whole.sites[0], "explanation").raise_for_status().json()["points"]
    lead = spec.leads.index(point["lead_minutes"])
    assert point["expected"] == pytest.approx(live[0, 0, FORECAST_FIELDS.index("expected"), lead], rel=2e-3)
    *_, latest = service.site(whole.sites[0], "explanation").json()["points"]
    [wind] = [effect for effect in latest["effects"] if effect["group"] == "wind_forecast"]
    assert wind["effect"] < 0 and wind["detail"] == f"north wind from {wind['since'][11:16]}"
    with signed_in(service.url) as console:
        assert "Neighbours" in console.get("/console/site/explanation", params={"id": whole.sites[0]}).text


def test_a_cycle_holds_by_the_providers_forecast_and_goes_on_when_it_has_run_out(make_service, provider):
    provider.clock.now = NOON + 2 * HOUR + 30
    weather, place = {"provider": "open-meteo", "url": provider.url}, {"latitude": 39.9, "longitude": 116.4}
    service = make_service(clock=provider.clock, weather=weather, defaults=place)

    def cycle():
        service.runtime.weather_poller.poll()
        service.post(
            [{"site": "a", "time": provider.clock() - 60 * minutes, "pm25": 90 + minutes} for minutes in (5, 20)]
        )
        service.cycle()
        with signed_in(service.url) as console:
            alert = next(alert for alert in service.alerts() if alert["kind"] == "exceedance")
            return (
                alert["holds"],
                console.get("/").text + console.get("/console/site/weather?id=a").text,
                service.http.get("/metrics").text,
            )

    holds, page, metrics = cycle()
    assert holds == ["rain"] and 'href="https://open-meteo.com/"' in page and "is failing" not in page
    assert "NW 5</td>" in page and 'bad">3.0</td>' in page
    assert "weather_provider_up 1.0" in metrics and 'weather_sites{status="current"} 1' in metrics

    provider.fault, provider.clock.now = (503, {}, {}), provider.clock.now + 48 * HOUR
    holds, page, metrics = cycle()
    assert "rain" not in holds and "is failing (HTTP 503)" in page and "has run out for 1 site," in page
    assert "weather_provider_up 0.0" in metrics and 'weather_sites{status="lapsed"} 1' in metrics


def test_a_round_at_a_site_with_no_sensor_is_held_by_the_forecast(make_service):
    service = make_service(sites={site: {"rounds": [{"hours": "13:00-15:00"}]} for site in ("icy", "mild")})
    rows = hourly(NOON, NOON, "icy", temperature=[-2] * 30) + hourly(NOON, NOON, temperature=[9] * 30)
    service.http.post("/v1/weather", json=rows).raise_for_status()
    service.cycle()
    passes = service.http.get("/v1/passes").json()["passes"]
    assert {each["site"]: each["holds"] for each in passes} == {"icy": ["frost"], "mild": []}
