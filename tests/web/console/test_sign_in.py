import pytest

from tests.support.console import Console, signed_in, token_of
from tests.support.service import ADMIN_KEY, NOON

PAGES = ["/", "/console/alerts", "/console/site?id=a", "/console/trucks", "/console/truck?id=a"]
PAGES += ["/console/activity", "/console/setup", "/console/setup/site", "/console/alerts/x/history"]
PAGES += ["/console/routes?format=csv", "/console/site/explanation?id=a", "/console/site/arrivals?id=a"]
FORMS = [
    "/console/alerts/x/dismiss",
    "/console/site/silence?id=a",
    "/console/truck/accept?id=a",
    "/console/trucks/plan",
    "/console/truck/service?id=a",
    "/console/passes/x/complete",
    "/console/setup/site",
    "/console/setup/truck",
    "/console/setup/truck/remove?id=a",
    "/console/setup/depot",
    "/console/setup/monitor?id=a",
]


@pytest.fixture
def stranger(service):
    with Console(base_url=service.url) as client:
        yield client


def key_of(service, role):
    return service.runtime.keys.create("li", role, None, NOON)


def test_every_page_and_form_needs_a_session(stranger):
    for reply in [*map(stranger.get, PAGES), *map(stranger.submit, FORMS)]:
        assert reply.status_code == 303 and reply.headers["location"].startswith("/console/sign-in")


def test_a_wrong_key_and_a_gateway_key_are_refused_and_not_echoed(service, stranger):
    for key, status in (("dc_wrong", 401), (key_of(service, "gateway")[0], 403)):
        reply = stranger.sign_in(key)
        assert reply.status_code == status and key not in reply.text
        assert stranger.get("/").status_code == 303


@pytest.mark.parametrize("scheme", ["http", "https"])
def test_signing_in_gives_a_new_guarded_cookie_that_redis_does_not_hold(service, stranger, scheme):
    form = stranger.get("/console/sign-in")
    before, fields = stranger.cookies["dustcast_session"], {"key": ADMIN_KEY, "token": token_of(form)}
    cookie = stranger.post("/console/sign-in", data=fields, headers={"X-Forwarded-Proto": scheme}).headers["set-cookie"]
    assert "HttpOnly" in cookie and "SameSite=lax" in cookie and ("Secure" in cookie) == (scheme == "https")
    assert before not in cookie and ADMIN_KEY not in cookie
    [stored] = service.runtime.db.client.keys("*session*")
    assert stranger.cookies["dustcast_session"].encode() not in stored and service.runtime.db.client.ttl(stored) > 0


@pytest.mark.parametrize("elsewhere", ["//example.invalid", "https://example.invalid", "/\\example.invalid"])
def test_signing_in_returns_only_to_the_console(stranger, elsewhere):
    assert stranger.sign_in(ADMIN_KEY, next=elsewhere).headers["location"] == "/"
    assert stranger.sign_in(ADMIN_KEY, next=PAGES[2]).headers["location"] == PAGES[2]


def test_a_session_works_in_another_process_and_ends_with_its_key(make_service):
    first, second = make_service(), make_service()
    key, access = key_of(first, "operator")
    with signed_in(first.url, key) as console:
        assert console.get(second.url).status_code == 200
        first.runtime.keys.revoke(access.id)
        assert [console.get(each.url).status_code for each in (first, second)] == [303, 303]


def test_signing_out_ends_the_session_on_the_server(service):
    with signed_in(service.url) as console:
        cookie = console.cookies["dustcast_session"]
        console.submit("/console/sign-out")
        assert console.get("/", headers={"Cookie": f"dustcast_session={cookie}"}).status_code == 303


def test_a_form_needs_this_sessions_token_and_this_origin(service):
    with signed_in(service.url) as console, signed_in(service.url) as other:
        own, foreign = (token_of(client.get("/")) for client in (console, other))
        for address in (*FORMS, "/console/sign-out", "/console/sign-in"):
            for token, site in (
                ("", "same-origin"),
                ("é", "same-origin"),
                (foreign, "same-origin"),
                (own, "same-site"),
            ):
                reply = console.post(address, data={"token": token, "key": ADMIN_KEY}, headers={"Sec-Fetch-Site": site})
                assert reply.status_code == 403, address


def test_the_cookie_does_not_open_the_api(service):
    with signed_in(service.url) as console:
        assert console.get("/v1/sites").status_code == 401


def test_a_read_only_key_sees_no_actions_and_cannot_act(city):
    with signed_in(city.url, key_of(city, "read")[0]) as console:
        for page in ("/", "/console/alerts", "/console/site?id=dusty", "/console/trucks", "/console/truck?id=<b>/1"):
            assert "data-action" not in console.get(page).raise_for_status().text
        assert [console.submit(address).status_code for address in FORMS] == [403] * len(FORMS)


def test_pages_and_errors_carry_a_strict_policy(stranger):
    for address in ("/", "/console/sign-in", "/console/static/nothing"):
        headers = stranger.get(address).headers
        assert "default-src 'none'" in headers["content-security-policy"]
        assert "unsafe" not in headers["content-security-policy"] and headers["cache-control"] == "no-store"
