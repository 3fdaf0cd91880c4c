import pytest

from dustcast.server.upkeep import tidy
from dustcast.store.db import shard_of
from tests.support.service import NOON
from tests.support.stored import archived, cut_short, files, values

DAY = 86_400
SHARD = shard_of("a")
LATER = NOON + 20 * 365 * DAY
OLD = range(NOON - 100 * DAY, NOON - 100 * DAY + 900, 60)


@pytest.fixture
def runtime(make_runtime):
    return make_runtime(retention={"raw_days": 30, "bucket_days": 400})


def readings(runtime):
    return len(runtime.history.readings("air", ["a"]))


def test_a_bucket_whose_readings_have_expired_takes_new_channels(runtime, caplog):
    archived(runtime, [*OLD, NOON - 60], 10)
    tidy(runtime, SHARD, NOON)
    archived(runtime, OLD, pm10=70)
    assert "have expired" in caplog.text
    tidy(runtime, SHARD, NOON)
    assert (readings(runtime), values(runtime), values(runtime, "pm10")[0]) == (1, [10, 10], 70)


def test_one_late_reading_does_not_replace_the_mean_of_many(runtime):
    archived(runtime, [*OLD, NOON - 60], 10)
    tidy(runtime, SHARD, NOON)
    archived(runtime, [OLD[0] + 1], 500, pm10=70)
    assert (values(runtime), values(runtime, "pm10")[0], values(runtime, "air_count")) == ([10, 10], 70, [15, 1])


def test_nothing_is_old_unless_newer_readings_say_so(runtime):
    archived(runtime, [NOON - 20 * DAY, NOON - 60], 10)
    tidy(runtime, SHARD, LATER)
    assert (readings(runtime), values(runtime)) == (2, [10, 10])
    archived(runtime, [NOON - 120], 30)
    assert values(runtime) == [10, 20]


def test_a_leap_that_stamps_readings_too_is_believed_only_after_a_week(runtime):
    archived(runtime, [NOON - 60], 10)
    tidy(runtime, SHARD, NOON)
    archived(runtime, [LATER], 10)
    for day in range(7):
        tidy(runtime, SHARD, LATER + day * DAY)
        assert (readings(runtime), runtime.stats.get("retention_held")) == (2, 1)
    tidy(runtime, SHARD, LATER + 7 * DAY)
    assert (readings(runtime), runtime.stats.get("retention_held")) == (1, 0)


@pytest.mark.parametrize("wrong", [LATER, NOON - 20 * 365 * DAY])
def test_retention_goes_on_once_the_clock_is_set_right(runtime, wrong):
    tidy(runtime, SHARD, NOON)
    archived(runtime, [*OLD, NOON - 20 * DAY, NOON - 60], 10)
    for now in (wrong, NOON + 3600):
        tidy(runtime, SHARD, now)
    assert (readings(runtime), runtime.stats.get("retention_held")) == (2, 0)


def test_a_mark_that_a_wrong_clock_left_ahead_recovers(runtime):
    archived(runtime, [NOON - 1000], 10)
    history = runtime.history
    history.save_checkpoint(SHARD, history.checkpoint(SHARD).model_copy(update={"expired_before": LATER}))
    tidy(runtime, SHARD, NOON)
    for level in (10, 60):
        archived(runtime, [NOON - 60], level)
    assert values(runtime) == [10, 60]


def test_readings_stay_until_their_damaged_buckets_have_been_made_again(runtime):
    archived(runtime, [*OLD, NOON - 60], 10)
    cut_short(*files(runtime, "archive/v1/buckets"))
    assert values(runtime) == [10, 10]
    tidy(runtime, SHARD, NOON)
    runtime.bucket_updater.update(SHARD, NOON)
    tidy(runtime, SHARD, NOON)
    assert (readings(runtime), values(runtime)) == (1, [10, 10])
