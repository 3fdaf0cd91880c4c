import re

from tests.support.console import signed_in, text_of

TRUCK = "id=<b>/1"


def said(reply):
    return text_of(re.search(r'<p id="answer">(.*?)</p>', reply.text)[1])


def test_the_fleet_and_the_log_tell_a_shift(city, console):
    def page(address):
        return text_of(console.get(address).raise_for_status().text)

    first = city.http.get(f"/v1/passes/{city.alerts(site='dusty')[0]['next_pass']}").json()
    assert "dusty <b>/1 Called, not accepted" in page("/console/trucks")
    stale = console.submit(f"/console/truck/accept?{TRUCK}", passes=f"{first['id']}:{first['version'] + 1}")
    assert "1 pass has changed since it was shown" in said(stale)
    console.submit(f"/console/truck/accept?{TRUCK}", passes=f"{first['id']}:{first['version']}")
    dusty = city.runtime.settings.site("dusty")
    position = {"latitude": dusty.latitude + 0.018, "longitude": dusty.longitude}
    city.http.post("/v1/trucks/%3Cb%3E%2F1/positions", json=position).raise_for_status()
    fleet = page("/console/trucks")
    assert "2.0 km from dusty · GPS just now" in fleet and "of which 1 accepted" in fleet

    city.clock.now += 2 * 3600
    city.cycle()
    assert "dusty <b>/1 Unconfirmed" in page("/console/trucks") and "no GPS since 12:00" in page("/console/trucks")
    assert re.search(r"What was missed \S+ dusty <b>/1 Unconfirmed", page("/console/activity"))
    city.http.post(f"/v1/passes/{first['id']}/complete", json={"litres": 1234, "by": "Wang"}).raise_for_status()
    late = console.submit(f"/console/passes/{first['id']}/miss", reason="blocked", version=first["version"] + 1)
    assert late.status_code == 409 and "Wang (admin) completed a pass" in said(late)

    assert console.submit(f"/console/truck/service?{TRUCK}", in_service="no", reason="a flat tyre").status_code == 303
    assert "admin took the truck off" in said(console.submit(f"/console/truck/service?{TRUCK}", in_service="no"))
    assert 'name="assignee"' not in console.get("/console/site?id=dusty").text.partition("Check sensor")[0]
    log = page("/console/activity")
    assert "Passes done 1 1,234 L" in log and "Off the road: <b>/1" in log
    assert "14:00 <b>/1 admin took the truck off the road · a flat tyre" in log
    assert re.search(r"12:00 dusty <b>/1 the \S+ pass admin accepted the pass", log)
    by_wang = page("/console/activity?only=people&find=wang")
    assert "Wang (admin) completed a pass" in by_wang and "accepted the pass" not in by_wang
    assert "accepted the pass" not in page("/console/activity?hours=1")


def test_silences_and_maintenance_always_show_and_are_not_overwritten(make_service):
    service = make_service(sites={"a": {"name": "Moon Bay"}})
    service.post([{"site": site, "pm25": 5, "time": service.clock.now - 100} for site in "ab"])
    service.cycle()
    with signed_in(service.url) as console:
        service.http.put("/v1/sites/a/silence", json={"reason": "works", "minutes": 600, "by": "Wang"})
        service.http.put("/v1/sites/b/maintenance", json={"on": True})
        overview = text_of(console.get("/?find=nothing").text)
        assert "no messages are sent: Moon Bay" in overview and "no truck is sent: b" in overview
        for address, fields, deed in (
            ("silence?id=a", {"reason": "mine", "minutes": 60}, "Wang (admin) silenced the site"),
            ("unsilence?id=a", {}, "Wang (admin) silenced the site"),
            ("maintenance?id=b", {}, "admin started maintenance"),
        ):
            assert deed in said(console.submit(f"/console/site/{address}", seen=0, **fields))
        assert service.http.get("/v1/silences").json()["silences"][0]["reason"] == "works"
        assert service.runtime.settings.site("b").maintenance
        assert "no truck can be sent" in said(console.submit("/console/site/job?id=b", reason="soil"))
        for _ in range(2):
            console.submit("/console/site/job?id=a", reason="soil", once="same")
        assert len(service.alerts(site="a")) == 1
        console.submit("/console/site/unsilence?id=a", seen=1)
        log = text_of(console.get("/console/activity").text)
        assert "Moon Bay Wang (admin) silenced the site · works" in log and "b admin started maintenance" in log


def test_a_repair_that_brings_no_readings_needs_another_look(city, console):
    console.submit(f"/console/alerts/{city.alerts(site='silent')[0]['id']}/repair")
    city.clock.now += 2 * 3600
    city.cycle()
    card = text_of(console.get("/console/alerts?stage=sensor&find=silent").text)
    assert "admin marked it as repaired at 12:00, but the trouble goes on" in card
