import codecs
import csv
import html
import io
import json
import re
from datetime import UTC, datetime
from urllib.parse import unquote

import numpy as np
import pyarrow as pa
import pytest

from dustcast.forecasting.skill import site_skill
from dustcast.operations.sites.past import Days, SitePast
from dustcast_models.data.readings import SCHEMAS, from_seconds
from tests.support.console import signed_in
from tests.support.service import NOON, FakeClock

BAY = {"bay": {"timezone": "Asia/Shanghai", "name": "=月亮湾"}}


def traces(page, chart="chart"):
    figure = json.loads(html.unescape(re.search(rf'id="{chart}" data-figure="([^"]*)"', page.text)[1]))
    return {trace["name"]: trace for trace in figure["data"]}


def words(page):
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", page.text)).split())


def sheet(reply):
    assert reply.raise_for_status().content.startswith(codecs.BOM_UTF8)
    return list(csv.DictReader(io.StringIO(reply.content.decode("utf-8-sig"))))


def level(time):
    return 30 + (time // 900) % 23


def test_past_forecasts_are_drawn_scored_and_downloaded_at_the_time_they_were_for(make_service):
    service = make_service(sites=BAY)
    times = range(NOON - 30 * 3600, NOON, 900)
    service.post([{"site": "bay", "time": time, "pm25": level(time), "tsp": 4 * level(time)} for time in times])
    service.cycle()
    issued = service.site("bay", "forecast").json()["points"]
    [point] = [each for each in issued if (each["target"], each["lead_minutes"]) == ("pm25", 60)]
    service.clock.now += 3600
    service.post([{"site": "bay", "time": time, "pm25": level(time)} for time in range(NOON, NOON + 3600, 900)])
    service.cycle()
    service.http.post("/v1/sites/bay/passes", json={"at": "2026-03-01T02:00:00Z"}).raise_for_status()

    days = Days.chosen("2026-03-01", "", "Asia/Shanghai", service.clock())
    assert (
        SitePast(service.runtime, "bay", days).skill("pm25")
        == [line for line in site_skill(service.runtime.skill, service.clock(), "bay") if line.target == "pm25"]
        != []
    )
    with signed_in(service.url) as console:
        chosen = {"id": "bay", "first": "2026-03-01", "pollutant": "pm25", "lead": 60}
        page = console.get("/console/site/past", params=chosen)
        drawn = traces(page)
        assert (drawn["Measured"]["x"][0], drawn["Measured"]["x"][-1]) == ("2026-03-01T00:15", "2026-03-01T21:00")
        assert drawn["Cautious forecast"]["y"] == [None] * 83 + [pytest.approx(point["cautious"], abs=0.01)]
        assert drawn["Pass made"]["x"] == ["2026-03-01T10:00"] and "TSP" in words(page)

        reply = console.get("/console/site/download", params=chosen | {"table": "comparison"})
        last = sheet(reply)[-1]
        name = unquote(reply.headers["content-disposition"].rpartition("''")[2])
        assert name == "月亮湾_pm25-measured-and-forecast-1h_2026-03-01.csv"
        assert (last["end"], last["timezone"], last["site_name"]) == (
            "2026-03-01 21:00:00",
            "Asia/Shanghai",
            "'=月亮湾",
        )
        assert float(last["measured"]) == level(NOON + 2700)
        assert float(last["expected"]) == pytest.approx(point["expected"], abs=0.01)

        links = [html.unescape(link) for link in re.findall(r'href="(/console/site/download[^"]*)"', page.text)]
        sheets = {re.search(r"table=(\w+)", link)[1]: sheet(console.get(link)) for link in links}
        assert sheets.keys() == {"comparison", "buckets", "air", "forecasts", "alerts", "passes"}
        assert sheets["air"][0]["time"] == "2026-03-01 00:00:00" and sheets["passes"][0]["accepted_at"] == ""


def test_a_year_is_thinned_to_local_days_and_keeps_its_peak(make_service):
    service = make_service(sites=BAY)
    times = np.arange(NOON - 400 * 86_400, NOON - 10 * 86_400, 900)
    levels = level(times) + np.isin(times, times[20_000:20_004]) * np.linspace(60, 90, len(times))
    given = {"site": pa.repeat("bay", len(times)), "time": from_seconds(times), "pm25": levels}
    columns = [given.get(field.name, pa.nulls(len(times))) for field in SCHEMAS["air"]]
    service.runtime.import_readings([("air", pa.table(columns, names=SCHEMAS["air"].names).cast(SCHEMAS["air"]))])
    with signed_in(service.url) as console:
        assert "first=2026-02-13&amp;last=2026-02-19" in console.get("/console/site?id=bay").text
        drawn = traces(console.get("/console/site/past?id=bay&first=2025-12-31&last=2025-01-01"))
    assert len(drawn["Measured"]["x"]) == 365 and {time[-5:] for time in drawn["Measured"]["x"]} == {"00:00"}
    assert max(filter(None, drawn["Highest measured"]["y"])) == pytest.approx(levels.max(), abs=0.01)
    day = (times + 8 * 3600) // 86_400 == np.datetime64("2025-12-31").astype(int)
    assert drawn["Measured"]["y"][-1] == pytest.approx(levels[day].mean(), abs=0.01)


def test_any_period_of_any_site_gives_a_page_or_a_clear_refusal(make_service):
    service = make_service(sites={"planned": {"latitude": 1, "longitude": 1}, "daily": {"step_minutes": 1440}})
    service.post([{"site": "daily", "time": NOON - days * 86_400, "pm25": 20 + days} for days in range(1, 5)])
    service.post({"site": "radar", "time": NOON - 60, "speed": 40}, "traffic")
    with signed_in(service.url) as console:
        assert "No readings yet" in console.get("/console/site?id=planned").text
        for site in ("planned", "daily", "radar"):
            for period in ("first=2026-03-01", "first=2026-02-01&last=9999-12-31", "last=0001-01-01"):
                for address in ("site?", "site/past?", "site/download?table=buckets&"):
                    console.get(f"/console/{address}id={site}&{period}").raise_for_status()
        assert "Write a date like 2026-03-01" in console.get("/console/site?id=daily&first=March").text
        assert "ten years or less" in console.get("/console/site?id=daily&first=2001-01-01&last=2026-01-01").text


def test_a_dead_sensor_is_told_from_a_slow_clock(make_service):
    # Arrivals are timed by Redis, whose clock a test cannot set.
    service = make_service(clock=FakeClock(datetime.now(UTC).timestamp()))
    last = service.clock() - 7200
    service.post([{"site": "dead", "time": last - 60 * ago, "pm25": 9} for ago in range(90)])
    for ago in (2, 1, 0):
        service.post({"site": "slow", "time": last - ago / 1000, "pm25": 9})
    with signed_in(service.url) as console:
        dead, slow = (words(console.get(f"/console/site/arrivals?id={site}")) for site in ("dead", "slow"))
    assert re.search(rf"nothing since (\w+ )?{datetime.fromtimestamp(last, UTC):%H:%M}", dead)
    assert "clock" not in dead and "a minute" not in dead
    assert "a minute" in slow and "clock 2 h behind" in slow


def test_a_damaged_file_shows_on_every_page(service):
    service.runtime.blobs.put("damaged/keys/v1/a.json", b"{")
    with signed_in(service.url) as console:
        assert "1 stored file was found damaged" in console.get("/").text
