"""From readings posted over HTTP to what receivers hear."""

from tests.delivery.chat_mocks import MOCKS, chat, text_of
from tests.support.monitoring import air
from tests.support.receiver import Receiver, Reply
from tests.support.service import NOON, eventually


def test_a_cycle_gives_signed_alerts_and_one_digest_that_says_how_wide_the_rise_is(make_service):
    with Receiver() as depot, Receiver(default=MOCKS["slack"]) as city, Receiver(default=MOCKS["wecom"]) as crew:
        levels = {"n1": 60, "n2": 200, "n3": 90} | {f"s{number}": 10 for number in range(5)}
        service = make_service(
            webhooks=[depot.webhook(), chat(city, "slack"), chat(crew, "wecom", groups=["north"], language="zh")],
            sites={site: {"groups": ["north"]} for site in ("n1", "n2", "n3")},
        )
        service.post([reading for site, level in levels.items() for reading in air(site, NOON, level)])
        service.cycle()
        service.cycle()
        eventually(lambda: not any(each["pending"] for each in service.http.get("/v1/deliveries").json()["webhooks"]))

    assert sorted(event["data"]["id"] for event in depot.events()) == sorted(alert["id"] for alert in service.alerts())
    [english], [chinese] = map(text_of, city.requests), map(text_of, crew.requests)
    title, wide, *lines = english.splitlines()
    assert title == "dustcast: 3 to water"
    assert wide.startswith("The rise is district-wide in north: 3 of 3 sites.")
    assert [line[:5] for line in lines] == ["1. n2", "2. n3", "3. n1"]
    assert "全区域浓度上升：3 个点位中有 3 个告警" in chinese


def test_failures_are_shown_to_readers_and_resent_by_operators(make_service):
    with Receiver(Reply(410)) as depot:
        service = make_service(webhooks=[depot.webhook(name="depot")])
        reader = {"Authorization": f"Bearer {service.runtime.keys.create('', 'read', None, 0)[0]}"}
        service.post(air("a", NOON, 90))
        service.cycle()
        [failure] = eventually(lambda: service.http.get("/v1/deliveries/failed", headers=reader).json()["failures"])
        assert (failure["site"], failure["alert"], failure["error"]) == ("a", service.alerts()[0]["id"], "HTTP 410")
        shown = service.http.get("/v1/deliveries", headers=reader)
        assert shown.json()["webhooks"][0]["gone"]
        assert depot.url not in shown.text

        assert service.http.post("/v1/deliveries/resend", json={}, headers=reader).status_code == 403
        assert service.http.post("/v1/deliveries/resend", json={"ids": ["other"]}).status_code == 422
        assert service.http.post("/v1/deliveries/resend", json={}).json() == {"queued": 1}
        assert depot.wait(2)[1].id == failure["id"]
