import pytest

from dustcast.core.errors import Invalid
from dustcast.operations.sites import edits
from dustcast.operations.sites.configure import configure
from tests.operations.sites.test_edits import exceedances, hours
from tests.support.console import signed_in

NAME = "月亮湾<b>工地"
LIST = f"点位编号,点位名称,经度,纬度,所属街道,PM2.5限值\na,{NAME},116.410244,39.916404,斜塘,20\nb,二号,,,,\n"


@pytest.fixture
def sites_import(command, tmp_path):
    def run(text, *options):
        (tmp_path / "sites.csv").write_bytes(text.encode("gbk"))
        return command("sites", "import", tmp_path / "sites.csv", *options)

    return run


def test_an_imported_list_sets_thresholds_and_shows_names(service, command, sites_import):
    assert "Changed: 2" in sites_import(LIST, "--datum", "gcj02").output
    assert "Changed: 0" in sites_import(LIST, "--datum", "gcj02").output
    service.runtime.current.reload()
    own = service.runtime.settings.site("a")
    assert (own.latitude, own.longitude) == pytest.approx((39.915, 116.404), abs=1e-6)
    assert (own.groups, own.fixed_threshold) == (("斜塘",), {"pm25": 20, "pm10": 120})

    service.post(hours("a", 30))
    service.cycle()
    assert len(exceedances(service, "a")) == 1
    assert service.http.get("/v1/sites").json()["sites"][0]["name"] == NAME
    for reply in ("series", "forecast", "aqi", "diagnostics", "model"):
        assert service.http.get(f"/v1/sites/a/{reply}").json()["site_name"] == NAME, reply
    lines = command("sites", "list").output.splitlines()
    assert (lines[2].split()[:2], lines[3].split()[:3]) == (["a", NAME], ["b", "二号", "expected"])
    with signed_in(service.http.base_url) as console:
        for page in ("/?find=月亮", "/console/alerts?find=月亮", "/console/site?id=a"):
            text = console.get(page).text
            assert ">月亮湾&lt;b&gt;工地</a>" in text, page
            assert NAME not in text


def test_sites_with_the_factorys_password_are_named(tmp_path, service, command, sites_import):
    (tmp_path / "c.toml").write_text('sites.d.hj212.mn = "4"')
    imported = sites_import("id,mn,password\na,1,\nb,2,123456\nc,3,839201\n").output
    checked = command("config", "check", tmp_path / "c.toml").output
    for output, named in ((imported, "ab"), (checked, "abd")):
        assert [site for site in "abcd" if f"sites.{site}.hj212: anyone can guess" in output] == list(named)


def test_one_bad_row_stores_nothing(service):
    with pytest.raises(Invalid, match=r"b: fixed_threshold\.pm10"):
        configure(service.runtime, {"a": {"name": "One"}, "b": {"fixed_threshold": {"pm10": -1}}}, "test")
    for change in ({"name": "two\nlines"}, {"retired": True}, {"latitude": 3}, {"colour": "red"}):
        with pytest.raises(Invalid):
            configure(service.runtime, {"a": change}, "test")
    assert not service.runtime.site_edits.current().sites


def test_stored_settings_win_over_the_file_follow_a_rename_and_can_be_unset(make_service):
    service = make_service(sites={"a": {"name": "File", "fixed_threshold": {"pm25": 9}}})
    runtime = service.runtime
    service.post(hours("a"))
    configure(runtime, {"a": {"name": "Stored", "fixed_threshold": {"pm10": 70}}, "typo": {"name": "x"}}, "test")
    edits.rename(runtime, "a", "b", "test")
    assert (runtime.settings.name("b"), runtime.settings.site("b").fixed_threshold) == (
        "Stored",
        {"pm25": 9, "pm10": 70},
    )
    assert configure(runtime, {"a": {"name": None}}, "test") == ["b"]
    assert runtime.settings.name("b") == "File"
    edits.delete(runtime, "typo", "test")
    assert runtime.settings.name("typo") == "typo"
