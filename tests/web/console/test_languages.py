import re
from html import unescape
from urllib.parse import parse_qs, urlencode, urlsplit

import pytest

from tests.support.console import HOSTILE, Console
from tests.support.service import ADMIN_KEY
from tests.support.words import english_in
from tests.web.console.conftest import SITES


def language_of(page):
    return re.search(r'<html lang="(.*?)"', page.text)[1]


@pytest.fixture
def visitor(make_service):
    with Console(base_url=make_service().url, timeout=60) as client:
        yield client


def test_a_page_follows_the_browser_until_the_switch_is_used(visitor):
    for accepted, language in {
        "zh-CN,zh;q=0.9,en;q=0.8": "zh",
        "en-US,zh;q=0.5": "en",
        "en;q=0.2, ZH-hans-cn;q=0.7": "zh",
        "ko, zh;q=0": "en",
        "*;q=x,,": "en",
    }.items():
        assert language_of(visitor.get("/console/sign-in", headers={"Accept-Language": accepted})) == language

    switch = re.search(r'href="(\S+)" lang="zh"', visitor.get("/console/sign-in?next=/console/alerts").text)[1]
    switched = visitor.get(switch.replace("&amp;", "&"))
    assert english_in(switched.text) == [] and 'name="next" value="/console/alerts"' in switched.text
    assert "密钥不存在" in visitor.sign_in("wrong").text
    assert language_of(visitor.get("/console/sign-in?lang=../en")) == "zh"

    visitor.sign_in(ADMIN_KEY)
    refused = visitor.get("/console/site?id=nowhere")
    assert refused.status_code == 404 and english_in(refused.text) == []
    api = visitor.get("/v1/sites/nowhere/forecast", headers={"Authorization": f"Bearer {ADMIN_KEY}"})
    assert api.json()["detail"].startswith("there is no site")
    assert language_of(visitor.get("/?lang=en")) == language_of(visitor.get("/")) == "en"


def pages_from(console, *starts):
    """Follows every link and every part that is loaded on request, once for each kind of address and each site."""
    waiting, seen = list(starts), set()
    while waiting:
        address = urlsplit(waiting.pop())
        query = parse_qs(address.query)
        kind = (address.path, *sorted(query)) if len(query) < 3 else (address.path,)
        kind += tuple(query["id"]) if kind == ("/console/site", "id") else ()
        if kind in seen or "lang" in query or address.path.startswith("/console/static/"):
            continue
        seen.add(kind)
        page = console.get(address.geturl())
        if page.headers.get("content-type", "").startswith("text/html"):
            yield page
            waiting += map(unescape, re.findall(r'(?:href|data-load)="(/(?:console/[^"]*|\?[^"]*)?)"', page.text))


def test_no_page_has_english_for_a_chinese_reader(city, console):
    truck, alert = {"id": "<b>/1"}, city.alerts(site="dusty")[0]["id"]
    for address, fields in (
        ("/console/site/job?id=calm", {"reason": "工地出土"}),
        ("/console/site/silence?id=held", {"reason": "封路", "minutes": 60}),
        ("/console/site/maintenance?id=silent", {"on": "yes"}),
        (f"/console/alerts/{alert}/dismiss", {"reason": "误报"}),
        (f"/console/truck/link?{urlencode(truck)}", {}),
    ):
        assert console.submit(address, **fields).status_code == 303, address
    console.headers["Accept-Language"] = "zh-CN"
    pages = {page.url: page for page in pages_from(console, "/", "/drive", "/console/alerts?page=x")}
    texts = {str(address): page.text for address, page in pages.items()}
    secret = re.search(r"/drive#([\w-]+)", console.get("/console/truck/link", params=truck).text)[1]
    texts["sheet"] = console.get("/drive/sheet", headers={"Authorization": f"Bearer {secret}"}).json()["html"]

    read = {address.path for address, page in pages.items() if page.status_code == 200}
    assert read >= {f"/console/{page}" for page in ("activity", "reports", "setup/truck", "site/explanation")}
    ids = [*SITES, HOSTILE[:21], truck["id"], "yard", "admin", "recent-pattern", "：page"]
    names = [*ids, "Simulated <data>", "Asia/Shanghai", str(city.url)]
    assert {address: found for address, text in texts.items() if (found := english_in(text, names))} == {}
