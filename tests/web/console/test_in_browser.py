from contextlib import contextmanager

import pytest
from playwright.sync_api import expect

from tests.support.browser import chromium, watched_page
from tests.support.console import HOSTILE
from tests.support.service import ADMIN_KEY

expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    with chromium() as running:
        yield running


@contextmanager
def opened(browser, service, address="/", **options):
    with watched_page(browser, service.url, base_url=service.url, **options) as page:
        page.clock.install()
        page.goto(address)
        page.get_by_label("Key").fill(ADMIN_KEY)
        page.get_by_role("button", name="Sign in").click()
        page.wait_for_selector("#page")
        page.wait_for_load_state()
        yield page


def next_refresh(page):
    page.clock.fast_forward(15_000)


def test_a_hostile_site_id_stays_text_from_the_list_to_its_charts_and_explanation(browser, city):
    with opened(browser, city) as page:
        page.locator("table").get_by_role("link", name=HOSTILE).click()
        expect(page.locator("h1")).to_contain_text(HOSTILE)
        for name in ("Measured", "Forecast", "10–90% band", "Day before", "Fixed threshold", "Dynamic threshold"):
            expect(page.locator("#chart .legendtext").get_by_text(name, exact=True)).to_be_visible()
        expect(page.locator("#traffic .bars .point").first).to_be_visible()
        page.get_by_text("Explain this forecast").click()
        expect(page.locator("#explanation")).to_contain_text("Recent levels")
        page.locator("#silence summary").click()
        page.locator("#silence input[name=reason]").fill("<img src=x>")
        page.keyboard.press("Enter")
        expect(page.locator(".notice")).to_contain_text("admin: <img src=x>")
        expect(page.locator("#chart .legendtext").first).to_be_visible()
        expect(page.locator("#explanation")).to_contain_text("Recent levels")


def test_a_refresh_brings_news_and_keeps_a_half_filled_form(browser, city):
    dusty, held = (city.alerts(site=site)[0]["id"] for site in ("dusty", "held"))
    with opened(browser, city, "/console/alerts") as page:
        form = page.locator(f"#override-{held}")
        form.locator("summary").click()
        reason = form.get_by_role("textbox")
        reason.fill("the market")
        city.http.post(f"/v1/alerts/{dusty}/assign", json={"assignee": "<b>/1"})
        next_refresh(page)
        expect(page.get_by_text("assigned to <b>/1")).to_be_visible()
        page.keyboard.type(" is shut")
        expect(reason).to_have_value("the market is shut")

        city.http.post(f"/v1/alerts/{held}/dismiss")
        next_refresh(page)
        expect(page.locator("#leftover").get_by_role("textbox")).to_have_value("the market is shut")
        page.keyboard.press("Enter")
        expect(form.locator("output")).to_contain_text("admin dismissed the alert")


def test_a_page_that_cannot_refresh_says_it_is_stale_until_it_can(browser, service):
    with opened(browser, service) as page:
        page.context.set_offline(True)
        next_refresh(page)
        expect(page.get_by_text("The service is not answering")).to_be_visible()
        page.context.set_offline(False)
        next_refresh(page)
        expect(page.get_by_text("The service is not answering")).to_be_hidden()
        service.runtime.db.client.flushall()
        next_refresh(page)
        expect(page.get_by_label("Key")).to_be_visible()
