import html
import re

import pytest

from dustcast.core.positions import to_wgs84
from dustcast.store.monitors import Sighting
from tests.support.console import signed_in, text_of


def filled(page):
    """What the page's form would send if nothing were typed."""
    form = page.raise_for_status().text.partition('class="card sheet"')[2].partition("</form>")[0]
    inputs = re.findall(r'<input[^>]*? name="(\w+)"[^>]*? value="([^"]*)"([^>]*)>', form)
    ticks = re.findall(r'type="checkbox" name="(\w+)"', form)
    fields = {name: html.unescape(value) for name, value, rest in inputs if name not in ticks or "checked" in rest}
    return fields | dict(re.findall(r'<select name="(\w+)">.*?value="(\w+)" selected', form))


def test_a_site_is_added_and_changed_and_only_the_change_is_stored(make_service):
    filed = {"latitude": 31.3, "longitude": 120.6, "water_litres": 900, "equipment": ["mist_cannon", "water_truck"]}
    service = make_service(defaults={"datum": "gcj02"}, sites={"old": filed})
    with signed_in(service.url) as console:
        form = filled(console.get("/console/setup/site?id=old"))
        assert (form["latitude"], form["datum"]) == ("31.3", "gcj02")
        assert console.submit("/console/setup/site?id=old", **form | {"pm10": "90", "name": "月湾"}).status_code == 303
        assert service.runtime.site_edits.load().of("old").settings == {"name": "月湾", "fixed_threshold": {"pm10": 90}}
        stale = console.submit("/console/setup/site?id=old", **form | {"water_litres": "1"})
        assert stale.status_code == 409 and "admin set up or changed the site" in stale.text

        new = filled(console.get("/console/setup/site")) | {"site": "new", "latitude": "31.2", "longitude": "120.5"}
        for mistake, cause in (
            ({"no_spray_hours": "7 to 10"}, "Write hours like"),
            ({"longitude": ""}, "needs both"),
            ({"timezone": "Beijing"}, "such as Asia/Shanghai"),
            ({"site": "old"}, "already a site"),
        ):
            assert cause in console.submit("/console/setup/site", **new | mistake).text
        assert "new" not in service.runtime.settings.sites
        console.submit("/console/setup/site", **new | {"no_spray_hours": "07:00-10:00，17:00-19:00"})
        own = service.runtime.site_edits.load().over(service.runtime.current.configured).site("new")
        assert (own.latitude, own.longitude) == pytest.approx(to_wgs84(31.2, 120.5, "gcj02"), abs=1e-7)
        assert own.no_spray_hours == ("07:00-10:00", "17:00-19:00")
        assert "new No reading yet" in text_of(console.get("/").text)


def test_a_waiting_monitor_is_shown_to_an_admin_alone_and_adopted(make_service):
    service = make_service(hj212={"port": 9212})
    runtime = service.runtime
    runtime.monitors.sight(Sighting("8800", "unknown_device", "10.0.0.7", "s3cret", False, service.clock.now, {}))
    with signed_in(service.url, runtime.keys.create("li", "operator", None, 0)[0]) as operator:
        assert "HJ 212" not in operator.get("/").text
        assert operator.get("/console/setup").status_code == 403
        assert operator.submit("/console/setup/depot", id="yard", latitude=1, longitude=1).status_code == 403
    with signed_in(service.url) as console:
        assert "1 HJ 212 monitor is being refused" in console.get("/").text
        page = console.get("/console/setup").text
        assert "8800" in page and "s3cret" not in page
        console.submit("/console/setup/monitor?id=8800", site="gate")
        assert runtime.settings.monitor_sites() == {"8800": "gate"} and "HJ 212" not in console.get("/").text
        assert "gate has that monitor" in console.submit("/console/setup/monitor?id=8800", site="other").text
