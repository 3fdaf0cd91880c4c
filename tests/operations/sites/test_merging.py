import msgspec
import pytest

from dustcast.core.clock import iso
from dustcast.core.errors import Conflict
from dustcast.operations.sites import edits
from dustcast.server.upkeep import tidy
from dustcast.settings.devices import Exclusion
from dustcast.store.db import SHARDS, shard_of
from dustcast.store.snapshot import dump_keys
from tests.support.service import NOON
from tests.support.stored import archived, values

DOUBLED = {"calibration": [{"channel": "pm25", "scale": 2}]}
RAISED = {"calibration": [{"channel": "pm25", "offset": 5}]}


def two_sites(runtime):
    archived(runtime, [NOON - 2000, NOON - 1000], 10, "typo")
    archived(runtime, [NOON - 60], 30, "good")
    return runtime


def test_the_target_of_a_merge_keeps_its_state_and_the_sources_exclusions_blank_only_its_rows(make_runtime):
    runtime = two_sites(make_runtime(sites={"typo": {"maintenance": True, "groups": ["east"]}}))
    edits.exclude(runtime, "typo", Exclusion.model_validate({"from": iso(NOON - 1800)}), "me")
    edits.set_retired(runtime, "typo", True, "me")
    edits.rename(runtime, "typo", "good", "me", merge=True)
    assert runtime.settings.site("good") == runtime.settings.defaults.model_copy(update={"aliases": ("typo",)})
    assert values(runtime, site="good") == [10, 30]
    edits.release(runtime, "typo", "me")


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"sites": {"typo": DOUBLED}}, [20, 20, 30]),
        ({"sites": {"typo": DOUBLED, "good": RAISED}}, [20, 20, 35]),
        ({"sites": {"good": RAISED}}, [15, 15, 35]),
        ({"defaults": DOUBLED}, [20, 20, 60]),
    ],
)
def test_each_row_of_a_merge_is_calibrated_once(make_runtime, settings, expected):
    runtime = two_sites(make_runtime(**settings))
    edits.rename(runtime, "typo", "good", "me", merge=True)
    assert values(runtime, site="good") == expected


def test_a_merge_replaces_no_bucket_whose_readings_have_expired(make_runtime):
    runtime, old = make_runtime(retention={"raw_days": 1}), NOON - 4 * 86_400
    archived(runtime, [old, old + 60, NOON - 60], 30, "good")
    archived(runtime, [old, old + 900], 10, "typo", pm10=50)
    for site in ("good", "typo"):
        tidy(runtime, shard_of(site), NOON)
    edits.rename(runtime, "typo", "good", "me", merge=True)
    assert (values(runtime, site="good"), values(runtime, "pm10", "good")) == ([30, 10, 30], [50, 50, None])


def test_running_totals_are_not_merged_into_counts(make_runtime):
    runtime = two_sites(make_runtime(sites={"typo": {"cumulative": ["volume"]}}))
    with pytest.raises(Conflict, match="same `cumulative`"):
        edits.rename(runtime, "typo", "good", "me", merge=True)


def test_an_old_id_is_given_to_no_other_site_until_it_is_released(make_runtime):
    runtime = two_sites(make_runtime())
    edits.rename(runtime, "typo", "b", "me")
    for merge in (False, True):
        with pytest.raises(Conflict, match="release it first"):
            edits.rename(runtime, "good", "typo", "me", merge=merge)
    edits.release(runtime, "typo", "me")
    edits.rename(runtime, "good", "typo", "me")
    assert (values(runtime, site="b"), values(runtime, site="typo")) == ([10, 10], [30])


@pytest.mark.parametrize("silenced", ["typo", "good"])
def test_a_silence_stays_with_its_own_site_in_a_merge(service, silenced):
    runtime = two_sites(service.runtime)
    service.http.put(f"/v1/sites/{silenced}/silence", json={"minutes": 60, "reason": "works"}).raise_for_status()
    edits.rename(runtime, "typo", "good", "me", merge=True)
    assert bool(runtime.states.of("good").silence) == (silenced == "good")


def test_no_store_is_forgotten_when_a_site_is_deleted(service):
    runtime = service.runtime
    service.post([{"site": "to-go", "time": NOON - 300 * ago, "pm25": 80 + ago % 3, "odd": 1} for ago in range(1, 37)])
    service.cycle()
    edits.delete(runtime, "to-go", "me")
    service.cycle()
    keys = [key for dumped in dump_keys(runtime.db) for key in msgspec.msgpack.decode(dumped)]
    assert [key for key, _, value in keys if "to-go" in str(value) and b"outbox" not in key] == []
    for name, archive in runtime.blobs.archives.items():
        assert not any("to-go" in str(archive.read(shard).to_pydict()) for shard in range(SHARDS)), name
