"""TSP from a reading to an alert, beside sites that do not measure it."""

import math
import struct

from dustcast.settings.edits import SiteEdit
from dustcast.store.db import shard_of
from dustcast.store.log import log_key
from dustcast_models.data.channels import CHANNELS
from tests.support.console import signed_in
from tests.support.service import NOON

# These three share a shard.
SITES = [site for site in (f"site-{number}" for number in range(200)) if shard_of(site) == 0][:3]


def hours_of(site, **levels):
    minutes = range(1, 181)
    return [{"site": site, "time": NOON - 60 * m} | {name: v + m % 7 for name, v in levels.items()} for m in minutes]


def targets(service, site):
    return {point["target"] for point in service.site(site, "forecast").json()["points"]}


def test_tsp_is_forecast_and_alerted_on_only_where_it_is_measured(make_service):
    without, both, alone = SITES
    service = make_service(defaults={"fixed_threshold": {"tsp": 500}})
    service.post(hours_of(without, pm25=10) + hours_of(both, pm25=10))
    service.cycle()
    layout = service.runtime.windows.layout(0)
    assert "tsp" not in (*layout.columns, *service.runtime.forecasts.latest(without).targets)

    service.post(hours_of(both, tsp=200) + hours_of(alone, tsp=900))
    service.cycle()
    assert [targets(service, site) for site in SITES] == [{"pm25"}, {"pm25", "tsp"}, {"tsp"}]
    assert [(alert["site"], alert["pollutants"]) for alert in service.alerts()] == [(alone, ["tsp"])]
    assert 900 < service.buckets(alone)[-1]["tsp"] < 907
    for site in (both, alone):
        index = service.site(site, "aqi", standard="cn").raise_for_status().json()
        assert "tsp" not in (*index["sub_indices"], *index["missing"])
    assert service.http.get("/v1/aqi").is_success
    with signed_in(service.url) as console:
        assert ">TSP <small>" in console.get("/").text


def test_rows_logged_before_the_channel_existed_are_read_beside_later_ones(service):
    [site, *_] = SITES
    rows = [struct.pack("<q14f", (NOON - 60 * m) * 10**6, 7, *[math.nan] * 12, 0.5) for m in (1, 2)]
    service.runtime.db.client.xadd(log_key(0), {"kind": "air", "rows": b"".join(rows), "ids": f"{site}\n{site}"})
    service.post({"site": site, "time": NOON - 180, "tsp": 90})
    assert service.buckets(site)[0].items() >= {"pm25": 7, "rainfall": 0.5, "tsp": 90, "air_count": 3}.items()


def test_an_exclusion_of_everything_from_before_the_channel_existed_covers_it():
    stored = {"from": "2026-01-01", "channels": [name for name in CHANNELS if name != "tsp"]}
    assert "tsp" in SiteEdit.model_validate({"exclusions": {1: stored}}).exclusions[1].channels
