import pytest

from tests.forecasting.world import live, trained

SITE = "月亮湾/<b> 1"


@pytest.fixture
def service(make_service):
    return make_service(model={"name": "clockwork"})


def got(service, what, site=SITE):
    return service.site(site, what).raise_for_status().json()


def test_a_new_site_says_what_it_needs_and_a_trained_model_takes_over(service):
    live(service.runtime, -0.5, 0, site=SITE)
    assert service.site(SITE, "explanation").status_code == 404
    service.cycle()
    young = got(service, "model")
    assert (young["model"], young["version"], young["inputs"]) == ("recent-pattern", None, ["pm25"])
    assert "6 days" in young["needs"][0] and "12 more hours" in young["needs"][1]

    live(service.runtime, -10, 0, site=SITE)
    version = trained(service.runtime).version
    service.cycle()
    grown = got(service, "model")
    assert (grown["model"], grown["version"], grown["needs"], grown["problem"]) == ("clockwork", version.id, [], None)
    listed = service.http.get("/v1/models").json()
    assert listed["steps"][0]["serving"] == listed["versions"][0] and listed["versions"][0]["id"] == version.id

    forecast, explained = got(service, "forecast"), got(service, "explanation")
    assert (explained["origin"], explained["model"]) == (forecast["origin"], "clockwork")
    for point, issued in zip(explained["points"], forecast["points"], strict=True):
        total = point["usual"] + sum(effect["effect"] for effect in point["effects"])
        assert total == pytest.approx(issued["expected"], abs=0.02)


def test_cycles_score_earlier_forecasts(service):
    live(service.runtime, -2, 0, site=SITE)
    service.cycle()
    assert got(service, "skill")["skill"] == []
    [issued] = [point for point in got(service, "forecast")["points"] if point["lead_minutes"] == 60]
    live(service.runtime, 0, 1 / 24, site=SITE)
    service.cycle()
    service.cycle()
    [row] = got(service, "skill")["skill"]
    assert row["cases"] == 1 and service.http.get("/v1/skill").json()["skill"] == [row]
    assert row["bias"] == pytest.approx(issued["expected"] - service.buckets(SITE)[-1]["pm25"], abs=1e-3)


def test_nan_and_damage_fall_back_visibly(service):
    live(service.runtime, -10, 0)
    first = trained(service.runtime, nan=45).version
    live(service.runtime, -10, 0, site=SITE, level=70)
    service.cycle()
    failed = got(service, "model")
    assert failed["model"] == "recent-pattern" and "not a finite number" in failed["problem"]
    assert got(service, "model", "a")["problem"] is None
    assert "dustcast_model_fallbacks_total 1.0" in service.http.get("/metrics").text

    second = trained(service.runtime).version
    (service.runtime.settings.data_dir / f"models/v1/versions/{second.id}.zip").write_bytes(b"junk")
    service.cycle()
    standing_in = got(service, "model", "a")
    assert standing_in["version"] == first.id and second.id in standing_in["problem"]


def test_routes_need_a_key_and_a_site(service):
    for path in ("models", "skill", "sites/a/model", "sites/a/skill", "sites/a/explanation"):
        assert service.http.get(f"/v1/{path}", headers={"Authorization": ""}).status_code == 401
        assert service.http.get(f"/v1/{path}").status_code == (404 if "/" in path else 200)
    assert service.http.get("/v1/skill?days=31").status_code == 422
