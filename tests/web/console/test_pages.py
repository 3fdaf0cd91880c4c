import html
import json
import re

import numpy as np
import pytest

from dustcast.web.console.rendering import site_address
from tests.support.console import HOSTILE, signed_in, text_of
from tests.support.service import NOON, runtime_for, serving


def listed(page):
    """The list of sites, as each row's cells by site."""
    rows = re.findall(r'<tr id="row-[^>]*>(.*?)</tr>', page.raise_for_status().text, re.S)
    cells = [[text_of(cell) for cell in re.findall(r"<t[dh].*?</t[dh]>", row, re.S)] for row in rows]
    return {row[0]: row[1:] for row in cells}


def traces(page):
    figure = json.loads(html.unescape(re.search(r'id="chart" data-figure="([^"]*)"', page.text)[1]))
    return {trace["name"]: trace for trace in figure["data"]}


def test_the_overview_puts_what_needs_doing_first_with_the_apis_figures(city, console):
    page = console.get("/")
    rows = listed(page)
    assert list(rows) == ["dusty", HOSTILE, "held", "silent", "calm"]
    assert [row[0] for row in rows.values()] == ["Send now", "Coming up", "On hold", "Check sensor Stale", "No alert"]
    assert rows["silent"][1:3] == ["–", "–"]
    assert rows["dusty"][1] == f"{city.buckets('dusty')[-1]['pm25']:.0f}"
    assert rows["dusty"][5] == str(city.site("dusty", "aqi").json()["index"])
    assert f"Highest AQI US CN CN-2012 KR {city.http.get('/v1/aqi').json()['index']}" in text_of(page.text)
    assert "<polyline" in page.text and "Simulated &lt;data&gt;" in page.text

    console.get("/?aqi=cn")
    assert listed(console.get("/"))["dusty"][5] == str(city.site("dusty", "aqi", standard="cn").json()["index"])


def test_the_site_chart_shows_what_the_api_gives(city, console):
    page = console.get("/console/site?id=dusty&pollutant=pm25")
    drawn, measured = traces(page), [bucket["pm25"] for bucket in city.buckets("dusty", **{"from": NOON - 2 * 86_400})]
    points = [point for point in city.site("dusty", "forecast").json()["points"] if point["target"] == "pm25"]
    assert drawn["Measured"]["y"] == pytest.approx(measured[-96:], abs=1e-3)
    assert drawn["Day before"]["y"][-40:] == pytest.approx(measured[-96:-56], abs=1e-3)
    for name, field in (("Expected forecast", "expected"), ("Cautious forecast", "cautious")):
        assert drawn[name]["y"] == pytest.approx([point[field] for point in points], abs=1e-2)
        assert drawn[name]["x"] == [point["valid_at"][:16] for point in points]
    outline = [point["q90"] for point in points] + [point["q10"] for point in reversed(points)]
    assert drawn["10–90% band"]["y"][:-1] == pytest.approx(outline, abs=1e-2)
    assert set(drawn["Fixed threshold"]["y"]) == {40}
    assert drawn["Alert"]["x"] == [city.alerts(site="dusty")[0]["starts_at"][:16]]
    # The plume is the one place where the measured level passes the dynamic threshold.
    above = np.array(drawn["Measured"]["y"]) > np.array(drawn["Dynamic threshold"]["y"][:96], dtype=float)
    assert above[-4:].any() and not above[:-4].any()
    assert "Served by recent-pattern" in text_of(page.text) and "Still needs A trained model" in text_of(page.text)


def test_old_data_is_never_shown_as_current(city, console):
    city.clock.now += 2 * 3600
    page = console.get("/")
    assert "The last cycle finished 2 h ago" in page.text and "These routes are stale" in page.text
    assert all(row[1:3] == ["–", "–"] and "Stale" in row[0] for row in listed(page).values())
    site = console.get("/console/site?id=calm")
    assert "This site is stale" in site.text and "Expected forecast" not in traces(site)


def test_an_empty_service_with_no_worker_does_not_look_like_a_clean_day(service):
    with signed_in(service.url) as console:
        assert "No site has reported yet" in console.get("/").text
        service.post({"site": "new", "pm25": 12})
        page = console.get("/")
        assert "No worker is running" in page.text and "Nothing to do" not in page.text
        assert listed(page)["new"][0] == "Awaiting a cycle"
        assert "No fleet is configured" in console.get("/console/trucks").text
        assert console.get("/console/site?id=nowhere").status_code == 404


def test_every_kind_of_site_has_a_row_and_a_page(make_service):
    coarse = {"hourly": {"step_minutes": 60, "timezone": "Asia/Kolkata"}, "daily": {"step_minutes": 1440}}
    service = make_service(sites=coarse | {"off": {"maintenance": True}, "zero": {"latitude": 0, "longitude": 0}})
    times = range(NOON - 3 * 86_400, NOON, 3600)
    service.post([{"site": site, "time": time, "pm25": 9 + time % 7} for site in coarse for time in times])
    recent = range(NOON - 3600, NOON, 60)
    values = {
        "zero": {"pm10": 0},
        "off": {"pm25": 9},
        "gas": {"no2": 20},
        "mast": {"wind_speed": 2},
        "pinned": {"pm25": 999.9},
    }
    service.post([{"site": site, "time": time} | own for site, own in values.items() for time in recent])
    service.post([{"site": "radar", "time": time, "speed": 40} for time in recent], "traffic")
    service.cycle()
    with signed_in(service.url) as console:
        rows = listed(console.get("/"))
        assert set(rows) == {*coarse, *values, "radar"}
        assert rows["pinned"][:2] == ["Check sensor", "–"] and rows["mast"][0] == rows["radar"][0] == "No pollutant"
        assert rows["hourly"][0] == rows["daily"][0] == rows["gas"][0] == "No alert" and rows["off"][0] == "Maintenance"
        pages = {site: console.get(site_address(site)).raise_for_status() for site in rows}
    assert "Faulty value" in traces(pages["pinned"]) and "IST" in rows["hourly"][4]


def test_many_sites_are_paged_and_can_be_searched(service):
    service.post([{"site": f"s{number:03}", "time": NOON - 60, "pm25": 5 + number / 10} for number in range(60)])
    service.cycle()
    with signed_in(service.url) as console:
        pages = [list(listed(console.get("/", params={"page": number}))) for number in (1, 2, 99)]
        assert [site for page in pages for site in page] == [f"s{number:03}" for number in reversed(range(60))]
        assert list(listed(console.get("/?find=S007"))) == ["s007"]


def test_a_site_can_be_put_under_maintenance_and_its_arrivals_checked(city, console):
    city.post({"site": "dusty", "pm25": -999, "pm10": 20})
    arrivals = text_of(console.get("/console/site/arrivals?id=dusty").text)
    assert "Traffic, lane 1 0.07 a minute" in arrivals and "1 × Out of range · pm25" in arrivals
    console.submit("/console/site/maintenance?id=dusty", on="yes")
    assert city.alerts(site="dusty")[0]["action"] == "hold"
    assert "End maintenance" in console.get("/console/site?id=dusty").text
    console.submit("/console/site/maintenance?id=dusty")
    assert "Start maintenance" in console.get("/console/site?id=dusty").text


def test_each_action_is_recorded_as_through_the_api(city, console):
    dusty, held = (city.alerts(site=site)[0]["id"] for site in ("dusty", "held"))
    for address, fields in (
        (f"/console/alerts/{dusty}/acknowledge", {}),
        (f"/console/alerts/{dusty}/assign", {"assignee": "<b>/1"}),
        (f"/console/passes/{city.alerts(site='dusty')[0]['next_pass']}/complete", {"note": "", "early": "yes"}),
        (f"/console/alerts/{held}/override", {"reason": "the market is shut", "holds": "no_spray_hours"}),
        (f"/console/alerts/{held}/dismiss", {"reason": "a barbecue"}),
        ("/console/site/job?id=calm", {"reason": "spilt soil", "at": "2026-03-01T15:00", "passes": "2"}),
        ("/console/site/silence?id=silent", {"reason": "repairs", "minutes": "60"}),
    ):
        assert console.submit(address, **fields).status_code == 303, address
    alerts = {alert["site"]: alert for alert in city.alerts()}
    changes = {
        site: [entry["change"] for entry in alert["history"] if entry["by"] == "admin"]
        for site, alert in alerts.items()
    }
    assert changes["dusty"] == ["acknowledged", "assigned", "completed"] and changes["held"] == [
        "overridden",
        "dismissed",
    ]
    assert alerts["calm"]["act_at"] == "2026-03-01T15:00:00Z" and len(alerts["calm"]["plan"]["passes"]) == 2
    assert "a barbecue" in console.get("/console/alerts?stage=resolved").text
    assert "Over the threshold, with no open alert: held" in text_of(console.get("/").text)
    assert "No messages are sent until 13:00" in console.get("/console/site?id=silent").text
    console.submit("/console/site/unsilence?id=silent")
    assert city.http.get("/v1/silences").json()["silences"] == []

    assert console.submit("/console/trucks/plan").status_code == 303
    assert "calm" in console.get("/console/routes?format=csv").text
    refused = console.submit(f"/console/alerts/{dusty}/override", reason=" ")
    assert refused.status_code == 422 and "Give a reason" in refused.text
    assert console.submit(f"/console/alerts/{held}/acknowledge").status_code == 409


def test_without_redis_a_page_says_so_and_keeps_trying(tmp_path):
    with serving(runtime_for(tmp_path, f"unix://{tmp_path}/absent.sock")) as service:
        page = service.http.get("/", headers={"Cookie": "dustcast_session=x"})
    assert page.status_code == 503 and "Redis is unavailable" in page.text and 'http-equiv="refresh"' in page.text
