import numpy as np
import pyarrow as pa
import pytest

from dustcast_models.data.channels import CHANNELS, KINDS
from dustcast_models.data.readings import SCHEMAS, floats, seconds
from dustcast_models.data.weather import WEATHER_ROWS
from dustcast_models.simulation import District, Episode

START = 1_772_323_200
DAY = 86_400


@pytest.mark.parametrize("seed", range(3))
def test_every_field_but_tsp_is_given_within_its_range(seed):
    readings = District(seed=seed).readings(START, START + 30 * DAY, every=1800)
    for name, channel in ((name, channel) for name, channel in CHANNELS.items() if name != "tsp"):
        values = floats(readings[channel.kind][name])
        assert max(channel.low, 0) <= values.min() < values.max() <= channel.high, name
    assert all(readings[kind].schema == SCHEMAS[kind] for kind in KINDS)


def test_a_span_made_in_parts_equals_the_span_made_whole():
    district = District(timezone="Asia/Shanghai", episodes=(Episode(START + 600),))
    whole = district.readings(START, START + 7200)
    parts = [district.readings(*span) for span in ((START, START + 1001.5), (START + 1001.5, START + 7200))]
    for kind in KINDS:
        assert pa.concat_tables(part[kind] for part in parts).equals(whole[kind])


def test_an_episode_is_dusty_and_dry_at_its_own_sites_only():
    episode = Episode(START + 5 * DAY, sites=("west-bridge",))
    panel = District(haze=0, episodes=(episode,)).panel(START, START + 10 * DAY)
    rows, columns = np.nonzero(panel.channel("pm25") > 40)
    assert {panel.sites[row] for row in rows} == {"west-bridge"}
    assert episode.start < panel.ends[columns].min() <= episode.start + 1800
    assert panel.channel("rainfall")[:, columns].max() == 0


def test_dust_follows_earlier_traffic():
    panel = District(haze=0).panel(START, START + 14 * DAY)
    volume, pm10 = panel.channel("volume")[0], panel.channel("pm10")[0]
    assert np.corrcoef(volume[:-4], pm10[4:])[0, 1] > max(0.5, np.corrcoef(volume[4:], pm10[:-4])[0, 1])


def test_a_front_clears_the_air_with_a_north_wind_and_reaches_northern_sites_first():
    district = District(12, lanes=0, fronts=(START + DAY,))
    panel = district.panel(START + DAY - 7200, START + DAY + 10_800)
    pm25, speed, direction = (panel.channel(name) for name in ("pm25", "wind_speed", "wind_direction"))
    assert pm25[:, -4:].mean() < 0.6 * pm25[:, :4].mean() and speed[:, -4:].mean() > speed[:, :4].mean() + 3
    assert np.cos(np.radians(direction[:, -4:])).min() > 0.8
    norths = [north for north, _ in district.positions.values()]
    assert np.corrcoef(norths, speed[:, 8] - speed[:, :4].mean(axis=1))[0, 1] > 0.5


def test_fronts_come_by_themselves_and_are_forecast_imperfectly():
    district = District(1, lanes=0)
    rows = district.weather_forecasts(START, START + 40 * DAY)
    wind = district.panel(START, START + 42 * DAY, 60).channel("wind_speed")[0]
    assert 8 <= len(np.unique(np.flatnonzero(wind > 6) // 96)) <= 11
    errors = np.abs(floats(rows["wind_speed"]) - wind[(seconds(rows["time"]) - START) // 3600]).reshape(-1, 36)
    assert 0.2 < errors[:, :6].mean() < errors[:, -6:].mean() < np.abs(wind - wind.mean()).mean()
    parts = [district.weather_forecasts(*span) for span in ((START, START + 1), (START + 1, START + 40 * DAY))]
    assert pa.concat_tables(parts).equals(rows) and rows.schema == WEATHER_ROWS
