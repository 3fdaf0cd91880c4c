from dustcast.settings.edits import Edits, SiteEdit
from dustcast.settings.load import Settings
from dustcast_models.data.grid import Grid

SITES = {
    "north": {"name": "North", "latitude": 40, "longitude": 116, "groups": ["a"]},
    "strict": {"fixed_threshold": {"pm25": 25}},
    "hourly": {"step_minutes": 60},
    "fixed": {"step_minutes": 15},
}
ASKED = ["strict", "north", "unknown", "hourly", "fixed", "strict"]


def test_each_site_gets_its_own_value_although_names_and_places_make_no_difference():
    settings = Settings(sites=SITES)
    alike = settings.alike(ASKED)
    assert len(alike.rules) == 4
    for read in (lambda own: own.threshold("pm25"), lambda own: own.step_minutes, lambda own: own.step_follows_data):
        assert alike.each(read).tolist() == [read(settings.site(site)) for site in ASKED]
    assert settings.by_grid(ASKED) == {Grid(): ["strict", "north", "unknown", "fixed", "strict"], Grid(60): ["hourly"]}
    assert settings.by_grid([]) == {}


def test_edited_settings_do_not_answer_from_what_was_worked_out_before_the_edit():
    settings = Settings(sites=SITES)
    assert (settings.thresholds(["north"], ["pm25"]).item(), settings.sites_with_rounds) == (40, [])
    changes = {"fixed_threshold": {"pm25": 60}, "rounds": [{"hours": "09:00-10:00"}]}
    edited = Edits(sites={"north": SiteEdit(settings=changes)}).over(settings)
    assert (edited.thresholds(["north"], ["pm25"]).item(), edited.sites_with_rounds) == (60, ["north"])
    assert settings.thresholds(["north", "unknown"], ["pm25"]).tolist() == [[40], [40]]
