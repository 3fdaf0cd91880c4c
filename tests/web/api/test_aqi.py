from tests.support.service import NOON

ALL_SIX = {"pm25": 40, "pm10": 40, "no2": 20, "so2": 5, "o3": 30, "co": 0.4}


def steady(service, site, hours=3, end=NOON, every=300, **values):
    times = range(end - int(hours * 3600), end, every)
    service.post([{"site": site, "time": time, **values} for time in times]).raise_for_status()


def aqi(service, site, standard="us"):
    return service.site(site, "aqi", standard=standard).raise_for_status().json()


def headline(reply):
    return reply["index"], reply["category"], reply["primary"]


def test_a_full_station_and_one_with_particles_alone(service):
    steady(service, "full", **ALL_SIX)
    steady(service, "路/口", pm25=40)
    assert headline(aqi(service, "full", "cn")) == (60, "Good", "pm25")
    assert headline(aqi(service, "full", "kr")) == (100, "Moderate", "pm25")
    assert headline(aqi(service, "路/口")) == (112, "Unhealthy for Sensitive Groups", "pm25")
    assert aqi(service, "路/口", "cn-2012")["index"] == 57
    for standard, sub_index in (("cn", 60), ("kr", 100)):
        reply = aqi(service, "路/口", standard)
        assert (headline(reply), reply["sub_indices"]) == ((None, None, None), {"pm25": sub_index})
        assert reply["missing"] == ["pm10", "no2", "so2", "o3", "co"]
    assert service.site("full", "aqi", standard="eu").status_code == 422
    assert service.site("nowhere", "aqi").status_code == 404


def test_nowcast_ties_and_short_gas_hours(service):
    steady(service, "a", hours=11, end=NOON - 3600, pm25=10, no2=20)
    steady(service, "a", hours=1, pm25=50)
    steady(service, "a", hours=0.5, no2=20)
    assert aqi(service, "a")["sub_indices"] == {"pm25": 90}
    steady(service, "tie", every=3600, **ALL_SIX | {"pm25": 60, "pm10": 120})
    steady(service, "clean", **ALL_SIX | {"pm25": 10})
    assert aqi(service, "tie", "cn")["primaries"] == ["pm25", "pm10"]
    assert headline(aqi(service, "clean", "cn")) == (40, "Excellent", None)


def test_a_broken_sensor_has_no_sub_index(service):
    steady(service, "a", pm25=999.9, no2=20)
    assert list(aqi(service, "a")["sub_indices"]) == ["no2"]


def test_forecasts_the_highest_site_and_staleness(make_service):
    service = make_service(sites={"works": {"maintenance": True}, "hourly": {"step_minutes": 60}})
    assert service.http.get("/v1/aqi").json()["index"] is None
    for site, level in (("low", 8), ("high", 40), ("works", 300), ("hourly", 20)):
        steady(service, site, pm25=level)
    steady(service, "silent", end=NOON - 5 * 3600, pm25=200)
    service.post([{"site": "radar", "lane": "1", "time": NOON - 60, "volume": 3}], "traffic")
    service.cycle()

    forecast = aqi(service, "high")["forecast"]
    assert [point["valid_at"][11:16] for point in forecast] == [f"{hour}:00" for hour in range(13, 23)]
    assert all(100 < point["index"] < 130 for point in forecast)
    assert len(aqi(service, "hourly")["forecast"]) == 10
    silent = aqi(service, "silent")
    assert (silent["stale"], silent["index"], silent["forecast"]) == (True, 275, [])
    assert silent["valid_at"] == "2026-03-01T07:00:00Z"
    assert aqi(service, "radar")["sub_indices"] == {}

    highest = service.http.get("/v1/aqi").json()
    assert (highest["site"], highest["index"], highest["stale"]) == ("high", 112, False)
    assert (highest["counted_sites"], highest["stale_sites"], highest["forecast"]) == (3, 1, forecast)

    service.clock.now += 1800
    assert len(aqi(service, "high")["forecast"]) == 9
    service.clock.now += 6 * 3600
    highest = service.http.get("/v1/aqi").json()
    assert (highest["stale"], highest["index"], highest["forecast"]) == (True, None, [])


def test_a_daily_site_gets_the_daily_index(make_service):
    service = make_service(defaults={"step_minutes": 1440})
    steady(service, "a", hours=72, end=NOON - 12 * 3600, every=86_400, pm25=75, no2=80, o3=90)
    service.cycle()
    reply = aqi(service, "a", "cn")
    assert (reply["index"], reply["sub_indices"]) == (114, {"pm25": 114, "no2": 100})
    assert [point["valid_at"] for point in reply["forecast"]] == ["2026-03-02T00:00:00Z"]
    assert service.http.get("/v1/aqi", params={"standard": "cn"}).json()["index"] == 114


def test_a_stuck_site_gives_its_last_known_figures_as_stale_and_stays_out_of_the_highest(service):
    levels = {"frozen": 35.49, "pinned": 999.9, "dead": 0}
    times = range(NOON - 26 * 3600, NOON, 900)
    service.post([{"site": site, "time": time, "pm25": level} for site, level in levels.items() for time in times])
    service.cycle()
    reply = aqi(service, "frozen", "us")
    assert (reply["index"], reply["stale"], reply["stuck"], reply["forecast"]) == (100, True, ["pm25"], [])
    assert [aqi(service, site, "us")["index"] for site in ("pinned", "dead")] == [None, None]
    assert service.http.get("/v1/aqi").json()["index"] is None
