"""The driver's page on a phone."""

from contextlib import contextmanager

import pytest
from playwright.sync_api import expect

from dustcast.core.clock import iso
from dustcast.operations.drivers.links import revoke
from tests.support.browser import chromium, watched_page
from tests.support.driving import FLEET, SITES, TRUCK, Driver
from tests.support.service import eventually

expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    with chromium() as running:
        yield running


@pytest.fixture
def driver(make_service):
    return Driver(make_service(fleet=FLEET, sites=SITES))


@contextmanager
def phone(browser, driver, script=""):
    with watched_page(browser, driver.service.url, viewport={"width": 360, "height": 740}) as page:
        page.clock.install()
        page.add_init_script(script)
        # Chat apps add a query of their own.
        page.goto(driver.link.replace("#", "?from=groupmessage#"))
        expect(page.locator("h1")).to_have_text(TRUCK)
        yield page


def press(scope, text):
    """Once the page is still, since it ignores a tap just after its list has shifted."""
    eventually(lambda: not scope.page.evaluate("busy"))
    scope.page.clock.fast_forward(1000)
    scope.get_by_text(text, exact=True).locator("visible=true").click()


def refresh(page):
    eventually(lambda: not page.evaluate("busy"))
    page.clock.fast_forward(15_000)


def test_only_the_stop_shown_is_done_an_early_one_asks_and_the_depot_stays(browser, driver):
    first, later = driver.order("bay"), driver.order("quarry", 600, "the market")
    with phone(browser, driver) as page:
        addresses, stop = [], page.locator(".next")
        page.on("request", lambda request: addresses.append(request.url + request.headers.get("referer", "")))
        expect(stop).to_contain_text("Moon Bay, <west>")
        expect(stop).to_contain_text("spilt soil")
        assert page.locator("#ahead h3").all_inner_texts()[1:] == ["Refill at hydrant", "quarry", "Back to depot: yard"]
        assert page.locator("#ahead .maps a[rel=noreferrer]").count() == 16
        assert page.evaluate("document.documentElement.scrollWidth") == 360
        press(stop, "Accept")
        eventually(lambda: driver.record(first)["accepted_at"])
        press(stop, "Done")
        stop.get_by_label("Litres used").fill("2800")
        driver.service.runtime.settings = driver.service.runtime.settings.model_copy(update={"banner": "Staging"})
        refresh(page)
        expect(page.get_by_text("Staging")).to_be_visible()
        expect(stop.get_by_label("Litres used")).to_be_focused()
        stop.get_by_text("Confirm done").dblclick()
        expect(page.locator("#finished")).to_contain_text("Done, 2,800 L")
        press(stop, "The tank is full")

        expect(stop).to_contain_text("the market")
        press(stop, "Done")
        press(stop, "Confirm done")
        expect(stop.get_by_label("This stop is not due until")).to_be_focused()
        assert driver.record(later)["state"] == "planned"
        stop.get_by_label("This stop is not due until").check()
        press(stop, "Confirm done")
        expect(page.locator("#finished li")).to_have_count(2)
        driver.service.clock.now += 3600
        driver.service.http.post("/v1/routes").raise_for_status()
        page.reload()
        expect(stop).to_contain_text("Back to depot: yard")
        assert addresses and not any(driver.link[-40:] in address for address in addresses)


def test_taps_with_no_signal_outlive_a_reload_and_are_sent_once_with_their_time(browser, driver):
    first, clock = driver.order("bay"), driver.service.clock
    driver.order("quarry", 30, litres=500)
    with phone(browser, driver) as page:
        page.evaluate("navigator.serviceWorker.ready")
        page.context.set_offline(True)
        stop, start = page.locator(".next"), clock.now
        for text in ("Accept", "Done", "Confirm done"):
            press(stop, text)
        page.reload()
        expect(page.locator("#signal")).to_contain_text("No signal")
        expect(page.locator(".tapped")).to_contain_text("Done: not sent yet")
        expect(stop).to_contain_text("quarry")
        clock.now += 1200
        page.clock.fast_forward(1200_000)

        def lose_the_reply(route):
            route.fetch()
            route.abort()

        page.route("**/taps", lose_the_reply, times=2)
        page.context.set_offline(False)
        eventually(lambda: refresh(page) or page.locator("#finished").count())
        expect(page.locator("#signal")).to_be_hidden()
        done = driver.record(first)
        assert iso(start - 180) < done["done_at"] < iso(start + 1)
        assert [entry["change"] for entry in done["history"] if entry["by"] == TRUCK] == ["accepted", "done"]


def test_changes_stay_until_seen_and_an_ended_route_says_why(browser, driver):
    service, recalled, moved = driver.service, driver.order("bay"), driver.order("quarry", 60, litres=500)
    no_storage = "Object.defineProperty(window, 'localStorage', {get() { throw new Error('refused') }})"
    with phone(browser, driver, no_storage) as page:
        driver.call_off(recalled)
        driver.give(moved, "spare")
        page.reload()
        expect(page.locator("#changes .recalled")).to_contain_text("admin called it off")
        expect(page.locator("#changes .moved")).to_contain_text("Another truck (spare) has it now")
        press(page.locator("#changes"), "Got it")
        eventually(lambda: not driver.notices())
        expect(page.locator("#changes")).to_have_count(0)

        driver.give(moved, TRUCK)
        refresh(page)
        expect(page.locator(".next")).to_contain_text("quarry")
        fleet = service.runtime.settings.fleet
        without = fleet.model_copy(update={"trucks": {"spare": fleet.trucks["spare"]}})
        service.runtime.settings = service.runtime.settings.model_copy(update={"fleet": without})
        refresh(page)
        expect(page.locator("main")).to_have_text(f"{TRUCK} has been removed from the fleet, so it has no route.")
        expect(page.locator("#signal")).to_be_hidden()
        revoke(service.runtime, TRUCK)
        refresh(page)
        expect(page.locator("main")).to_contain_text("This link has been revoked")


def test_the_apis_documentation_needs_no_internet(browser, service):
    with watched_page(browser, service.url) as page:
        page.goto(f"{service.url}/docs")
        expect(page.get_by_text("/v1/passes", exact=True)).to_be_visible()
