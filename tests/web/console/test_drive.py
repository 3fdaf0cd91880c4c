"""The driver's link, taps and chat, over HTTP."""

import re
from urllib.parse import quote

import httpx
import pytest
from pydantic import ValidationError

from dustcast.core.clock import iso
from dustcast.operations.drivers.chats import tell_trucks
from dustcast.operations.drivers.links import revoke
from dustcast.settings.load import Settings
from tests.support.console import signed_in
from tests.support.driving import FLEET, SITES, TRUCK, Driver
from tests.support.receiver import Receiver, Reply


@pytest.fixture
def driver(make_service):
    return Driver(make_service(fleet=FLEET, sites=SITES))


def test_a_link_opens_one_route_is_stored_nowhere_and_can_be_revoked(driver, tmp_path):
    service, other = driver.service, Driver(driver.service, "spare")
    mine, theirs = driver.order("bay"), other.order("quarry", reason="their business")
    preview = httpx.get(driver.link)
    assert preview.headers["referrer-policy"] == "no-referrer" and "set-cookie" not in preview.headers
    assert "Moon Bay" not in preview.text and "Moon Bay, <west>" in driver.text() and "their" not in driver.text()
    assert driver.tap("done", theirs).status_code == 409 and other.record(theirs)["state"] != "done"
    assert service.http.get("/v1/sites", headers=driver.headers).status_code == 403
    secret = driver.link.partition("#")[2]
    assert secret not in driver.get().text
    assert not [file for file in tmp_path.rglob("*") if file.is_file() and secret.encode() in file.read_bytes()]

    page = f"/console/truck/link?id={quote(TRUCK)}"
    with signed_in(service.url, service.runtime.keys.create("guest", "read", None, 0)[0]) as guest:
        assert guest.get(page).status_code == 403
    with signed_in(service.url) as console:
        assert driver.link in console.get(page).text and "<svg" in console.get(page).text
        console.submit(f"/console/truck/revoke-links?id={quote(TRUCK)}")
        assert [reply.status_code for reply in (driver.get(), driver.tap("done", mine), other.get())] == [401, 401, 200]
        assert "#" not in re.sub("<[^>]*>|&#\\d+;", "", console.get(page).text)
        console.submit(page)
        assert secret not in console.get(page).text and Driver(service).link in console.get(page).text


def test_a_late_tap_counts_once_at_its_own_time_and_overwrites_nobody(driver):
    service, clock = driver.service, driver.service.clock
    first, second = driver.order("bay"), driver.order("quarry", 20, litres=500)
    seen, start = {"id": first, "version": driver.record(first)["version"]}, clock.now
    driver.text()
    clock.now += 1800
    driver.tap("accept", seen, age=1700)
    driver.tap("done", seen, age=1200, litres=2500, id="tap")
    done = driver.record(first)
    assert (done["accepted_at"], done["done_at"], done["litres"]) == (iso(start + 100), iso(start + 600), 2500)
    service.http.post(f"/v1/passes/{first}/undo").raise_for_status()
    assert driver.tap("done", seen, age=1200, id="tap").status_code == 204 and driver.record(first)["state"] != "done"

    service.http.post(f"/v1/passes/{first}/complete", json={"litres": 1}).raise_for_status()
    for action in ("done", "miss", "undo"):
        driver.tap(action, first, litres=9)
        assert (driver.record(first)["litres"], driver.record(first)["state"]) == (1, "done")
    assert "admin marked it as done at 12:30. What you tapped at 12:30 was not recorded." in driver.text()

    driver.give(second, "spare")
    assert "quarry" in Driver(service, "spare").text()
    driver.tap("done", second, age=300)
    assert (driver.record(second)["state"], driver.record(second)["truck"]) == ("done", TRUCK)
    assert f"{TRUCK} marked it as done" in Driver(service, "spare").text()


def test_work_done_after_a_recall_is_recorded_only_if_the_driver_insists(driver):
    stop = driver.order("bay")
    driver.text()
    driver.call_off(stop)
    [unrefused] = driver.notices()
    driver.service.clock.now += 600
    driver.tap("done", stop, litres=700)
    assert driver.record(stop)["state"] == "cancelled" and "admin called it off at 12:00" in driver.text()
    for _ in range(2):
        driver.tap("log", unrefused)
    [made] = driver.service.http.get("/v1/passes", params={"state": "done"}).json()["passes"]
    assert (made["site"], made["truck"], made["litres"], driver.notices()) == ("bay", TRUCK, 700, [])


def test_a_miss_a_breakdown_and_their_undoing(driver):
    service, stop = driver.service, driver.order("bay")
    driver.tap("miss", stop, reason="blocked", note="a crane", age=20)
    assert driver.record(stop)["history"][-1] | {"truck": None} == {
        "at": iso(service.clock() - 20),
        "change": "missed",
        "by": TRUCK,
        "truck": None,
        "note": "blocked: a crane",
    }
    assert "Not done: The road is blocked" in driver.text() and not driver.notices()
    driver.tap("undo", stop)
    assert driver.record(stop)["state"] in ("planned", "under_way") and "spilt soil" in driver.text()

    driver.tap("breakdown", note="a tyre", age=120)
    assert "You reported a breakdown at 11:58" in driver.text() and "Another truck (spare) has it now" in driver.text()
    driver.tap("repaired")
    assert "off the road" not in driver.text().partition("Report a breakdown")[0]
    service.http.put(f"/v1/trucks/{quote(TRUCK)}/service", json={"in_service": False}).raise_for_status()
    driver.tap("repaired")
    assert "admin took it off the road" in driver.text() and "was not recorded" in driver.text()


def test_a_trucks_chat_gets_its_own_stops_changes_and_a_working_link(make_service):
    with Receiver(default=Reply(body=b'{"code": 0}')) as receiver:
        chat = {"url": receiver.url, "kind": "feishu", "truck": TRUCK}
        service = make_service(fleet=FLEET, sites=SITES, webhooks=[chat], public_url="https://dust.example.org")
        driver = Driver(service)

        def message(number):
            for _ in range(2):
                tell_trucks(service.runtime)
            return receiver.wait(number)[number - 1].json["content"]["text"].splitlines()

        stop = driver.order("bay", reason="soil <at> @all")
        Driver(service, "spare").order("quarry")
        service.runtime.digests.end_cycle()
        title, first, home, link = message(1)
        assert title == "dustcast: 粤B＜1＞ has 1 stop." and "Back to depot: yard" in home
        assert "Moon Bay" in first and "3,000 L" in first and "soil ＜at＞ ＠all" in first
        address, _, secret = link.partition("#")
        driver.headers["Authorization"] = f"Bearer {secret}"
        assert address == "https://dust.example.org/drive" and "Moon Bay" in driver.text()

        driver.call_off(stop)
        recall = message(2)
        assert "admin called it off" in recall[1] and recall[-1] == link
        revoke(service.runtime, TRUCK)
        assert message(3)[-1] != link and driver.get().status_code == 401 and len(receiver.requests) == 3


@pytest.mark.parametrize(
    ("chat", "public_url", "cause"),
    [
        ({}, None, "needs `public_url`"),
        ({}, "https://example.org/dust", "only the scheme"),
        ({"kind": "standard"}, "https://example.org", "only a chat"),
        ({"groups": ["east"]}, "https://example.org", "has no `groups`"),
    ],
)
def test_a_trucks_chat_that_cannot_work_is_refused(chat, public_url, cause):
    with pytest.raises(ValidationError, match=cause):
        Settings(webhooks=[{"url": "http://127.0.0.1/", "kind": "wecom", "truck": "a"} | chat], public_url=public_url)
