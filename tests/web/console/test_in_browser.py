import re
import shlex
from contextlib import contextmanager

import httpx
import pytest
from fastapi import FastAPI, Request, Response
from playwright.sync_api import expect

from dustcast.operations.fleet_edits import remove_truck
from dustcast.server.serve import listening
from tests.support.browser import chromium, watched_page
from tests.support.console import HOSTILE
from tests.support.service import ADMIN_KEY

expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    with chromium() as running:
        yield running


@contextmanager
def opened(browser, service, address="/", origin=None, **options):
    with watched_page(browser, origin or service.url, base_url=service.url, **options) as page:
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
        for name in ("Measured", "Expected forecast", "10–90% band", "Day before", "Dynamic threshold"):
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


def changes_by(alert, who):
    return [entry["change"] for entry in alert["history"] if entry["by"] == who]


def submit(form, **fields):
    """By keyboard, and waits until the page has taken in the answer."""
    form.locator("summary").press("Enter")
    for name, value in fields.items():
        form.locator(f"[name={name}]").fill(value)
    form.locator("button").press("Enter")
    expect(form.page.locator("[aria-busy]")).to_have_count(0)


def test_a_click_or_a_key_acts_on_one_alert_and_the_focus_outlives_refreshes(browser, city):
    for hour in (14, 19):
        city.http.post(
            "/v1/sites/calm/jobs", json={"reason": "soil", "at": f"2026-03-01T{hour}:00Z"}
        ).raise_for_status()

    def acknowledged():
        return len(city.alerts(state="acknowledged"))

    with opened(browser, city, "/console/alerts?find=calm") as page:
        buttons = page.get_by_role("button", name="Acknowledge")
        box, waiting = buttons.first.bounding_box(), buttons.count()
        page.mouse.move(box["x"] + 20, box["y"] + 10)
        page.clock.set_fixed_time(0)
        page.mouse.down(), page.mouse.up()
        expect(buttons).to_have_count(waiting - 1)
        # The next card's button is under the pointer by now. A browser may or may not count this as a double click.
        assert buttons.first.evaluate("(button) => button === document.elementFromPoint(...pointer)")
        for clicks in (2, 1):
            page.mouse.down(click_count=clicks), page.mouse.up(click_count=clicks)
        expect(page.locator("[aria-busy]")).to_have_count(0)
        assert acknowledged() == 1

        page.goto("/console/alerts")
        dusty = city.alerts(site="dusty")[0]["id"]
        card = page.locator(f"#alert-{city.alerts(site='held')[0]['id']}")
        for control in (card.locator("summary").last, card.get_by_role("button", name="Acknowledge")):
            control.focus()
            undoing = city.alerts(site="dusty")[0]["state"] == "resolved"
            city.http.post(f"/v1/alerts/{dusty}/{'restore' if undoing else 'dismiss'}").raise_for_status()
            next_refresh(page)
            expect(page.locator(f"#alert-{dusty}")).to_have_count(int(undoing))
            expect(control).to_be_focused()
        before = acknowledged()
        page.keyboard.press("Enter")
        expect(card).to_be_focused()
        page.keyboard.press("Enter")
        assert acknowledged() == before + 1


def test_a_stale_card_overwrites_nothing_and_a_dismissal_can_be_undone(browser, city):
    dusty = city.alerts(site="dusty")[0]["id"]
    with opened(browser, city) as page:
        city.http.post(f"/v1/alerts/{dusty}/acknowledge", json={"by": "Wang"})
        page.locator(f"#alert-{dusty}").get_by_role("button", name="Acknowledge").press("Enter")
        expect(page.locator("#outcome")).to_contain_text("at 12:00: Wang (admin) acknowledged the alert")

        # An open form keeps its version through a refresh.
        form = page.locator(f"#dismiss-{dusty}")
        form.locator("summary").press("Enter")
        form.get_by_role("textbox").fill("a barbecue")
        city.http.post(f"/v1/alerts/{dusty}/assign", json={"assignee": "<b>/1", "by": "Wang"})
        next_refresh(page)
        expect(page.get_by_text("assigned to <b>/1")).to_be_visible()
        page.keyboard.press("Enter")
        expect(form.locator("output")).to_contain_text("Wang (admin) assigned the alert to <b>/1")
        assert changes_by(city.alerts(site="dusty")[0], "admin") == []

        page.keyboard.press("Enter")
        expect(page.locator(".notice", has_text="Over the threshold")).to_contain_text("dusty")
        expect(page.locator("#row-dusty")).to_contain_text("Above threshold")
        page.get_by_role("button", name="Undo").press("Enter")
        expect(page.locator("#row-dusty")).to_contain_text("Acknowledged")
        alert = city.alerts(site="dusty")[0]
        assert alert["id"] == dusty and alert["plan"] and changes_by(alert, "admin") == ["dismissed", "reopened"]

        for _ in range(10):
            city.http.put("/v1/sites/dusty/silence", json={"reason": "works", "minutes": 5}).raise_for_status()
            city.http.delete("/v1/sites/dusty/silence").raise_for_status()
        assert "reopened" not in changes_by(city.alerts(site="dusty")[0], "admin")
        page.goto("/console/alerts")
        history = page.locator(f"#history-{dusty}")
        history.locator("summary").press("Enter")
        expect(history).to_contain_text("admin dismissed the alert · a barbecue")

        sensor = city.alerts(site="silent")[0]["id"]
        expect(page.locator(f"#alert-{sensor}")).to_contain_text("Nothing since 09:45")
        submit(page.locator(f"#repair-{sensor}"))
        expect(page.locator(f"#alert-{sensor}")).to_contain_text("Repaired, awaiting readings")
        expect(page.locator(f"#alert-{sensor}")).not_to_contain_text("Check")


def test_only_the_pass_shown_is_done_and_a_job_outlasts_maintenance(browser, city):
    def states():
        return [own["state"] for own in city.http.get("/v1/passes?site=calm").json()["passes"]]

    with opened(browser, city, "/console/site?id=calm", viewport={"width": 360, "height": 740}) as page:
        submit(page.locator("#job"), reason="spilt soil", passes="2")
        submit(page.locator("#job"), reason="a fair", at="2026-03-02T09:00")
        expect(page.locator(".task")).to_have_count(2)
        assert states() == ["planned"] * 3

        submit(page.locator("#maintenance"))
        expect(page.get_by_text("Send a truck", exact=True)).to_have_count(0)
        expect(page.locator(".task.hold")).to_have_count(2)
        expect(page.locator("[id^=override-], [id^=complete-]")).to_have_count(0)
        page.get_by_role("button", name="End maintenance").press("Enter")
        expect(page.locator(".task.hold")).to_have_count(0)

        soil = page.locator(".task", has_text="spilt soil")
        city.clock.now = city.runtime.states.of("calm").open_passes[0].time
        page.reload()
        submit(soil.locator("[id^=complete-]"), litres="1500")
        assert states() == ["done", "planned", "planned"]
        for card in (soil, page.locator(".task", has_text="a fair")):
            submit(card.locator("[id^=complete-]"))
            expect(card.get_by_text("is not due until")).to_be_visible()
        assert states() == ["done", "planned", "planned"]
        card.get_by_role("checkbox").check()
        page.keyboard.press("Enter")
        expect(page.locator(".task")).to_have_count(1)
        assert states() == ["done", "planned", "done"]

        submit(page.locator("#silence"), reason="roadworks")
        for address in ("/console/alerts", "/console/trucks", "/console/activity", "/console/setup", "/"):
            page.goto(address)
            assert page.evaluate("document.documentElement.scrollWidth") <= 360, address
        expect(page.locator("#row-calm")).to_contain_text("silenced until")


def test_an_admin_starts_an_empty_service_from_the_page(browser, service):
    service.start_worker()
    with opened(browser, service) as page:
        request = shlex.split(page.locator("pre").first.inner_text().replace("\\\n", "").replace("$KEY", ADMIN_KEY))
        headers = dict(request[place + 1].split(": ") for place, word in enumerate(request) if word == "-H")
        assert httpx.post(request[1], headers=headers, content=request[-1]).json()["accepted"] == 1
        expect(page.locator("pre").last).to_contain_text("dustcast import")

        page.get_by_role("link", name="Setup").click()
        submit(page.locator("#new-depot"), id="yard", latitude="31.3", longitude="120.6")
        page.get_by_role("link", name="Add a truck").press("Enter")
        page.get_by_label("Name or number plate").fill("苏E 123")
        page.get_by_label("Tank").fill("6000")
        next_refresh(page)
        page.keyboard.press("Enter")
        expect(page.locator("#outcome")).to_contain_text("苏E 123 is saved")

        page.get_by_role("link", name="苏E 123").press("Enter")
        submit(page.locator("[id^=service-]").first, reason="a flat tyre")
        expect(page.locator("h1")).to_contain_text("Off the road")
        remove_truck(service.runtime, "苏E 123", "Wang")
        next_refresh(page)
        expect(page.get_by_text("苏E 123 is not in the fleet")).to_be_visible()
        expect(page.get_by_text("The service is not answering")).to_be_hidden()


def test_tiles_are_fetched_with_the_origin_alone_and_a_missing_one_leaves_plain_ground(browser, make_service):
    tiles, referrers = FastAPI(), set()

    @tiles.get("/{z}/{x}/{y}")
    def tile(request: Request, x: int):
        referrers.add(request.headers.get("referer"))
        picture = '<svg xmlns="http://www.w3.org/2000/svg" width="256" height="256"/>'
        return Response(status_code=404) if x % 2 else Response(picture, media_type="image/svg+xml")

    with listening(tiles, "127.0.0.1", 0) as server:
        ground = {"tiles": [server + "/{z}/{x}/{y}"], "credit": "Local tiles"}
        service = make_service(sites={"a": {"latitude": 31.3, "longitude": 120.6}}, map=ground)
        with opened(browser, service, "/?find=a", origin="http://127.0.0.1:") as page:
            sent = re.findall(r'<image href="[^"]*/(\d+)/\d+"', page.request.get("/").text())
            expect(page.locator(".ground image")).to_have_count(sum(int(x) % 2 == 0 for x in sent))
            assert 0 < page.locator(".ground image").count() < len(sent)
            expect(page.get_by_text("Local tiles")).to_be_visible()
    assert referrers == {service.url + "/"}


def test_an_explanation_follows_the_chart_and_a_period_can_be_downloaded(browser, city):
    def peak():
        points = city.site("dusty", "forecast").json()["points"]
        return max((point for point in points if point["target"] == "pm25"), key=lambda point: point["cautious"])

    def shown(figure):
        return page.locator("#explanation tr", has_text=f"{figure} forecast").locator(".number")

    with opened(browser, city, "/console/site?id=silent") as page:
        page.get_by_text("How readings arrive").click()
        expect(page.locator("#arrivals")).to_contain_text("nothing since 09:45")
        expect(page.locator("#arrivals")).not_to_contain_text(re.compile("clock|a minute"))
        page.get_by_text("Mark repaired").click()
        page.get_by_role("button", name="Repair done").press("Enter")
        expect(page.locator("#tasks")).to_contain_text("Repaired, awaiting readings")
        expect(page.get_by_text("Check the sensor")).to_have_count(0)

        held = []
        page.route("**/plotly.min.js*", lambda route: held.append(route))
        page.goto("/console/site?id=dusty&pollutant=pm25", wait_until="domcontentloaded")
        page.get_by_text("Explain this forecast").press("Enter")
        expect(page.locator("#explanation")).to_contain_text("forecast from 12:00")
        held.pop().continue_()
        page.unroute("**/plotly.min.js*")
        expect(page.locator("#chart .legend")).to_be_visible()

        city.clock.now += 900
        city.post({"site": "dusty", "time": city.clock() - 120, "pm25": 70})
        city.cycle()
        next_refresh(page)
        expect(page.locator("#explanation")).to_contain_text("forecast from 12:15")
        for figure in ("Expected", "Cautious"):
            assert float(shown(figure).inner_text()) == pytest.approx(peak()[figure.lower()], abs=0.06)
        expect(page.get_by_text("Explain this forecast")).to_be_focused()

        page.get_by_label("First day").fill("2026-02-28")
        page.get_by_role("button", name="Show").press("Enter")
        expect(page.locator("#past #chart .legend")).to_be_visible()
        with page.expect_download() as saved:
            page.get_by_role("link", name="Air readings").press("Enter")
        assert saved.value.suggested_filename == "dusty_air_2026-02-28.csv"
