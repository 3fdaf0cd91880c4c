import re

import pytest

from tests.support.console import Console
from tests.support.service import ADMIN_KEY
from tests.support.words import english_in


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
