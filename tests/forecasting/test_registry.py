from concurrent.futures import ThreadPoolExecutor

import pytest

from dustcast.forecasting.status import step_status
from dustcast_models.errors import DustcastError
from tests.forecasting.world import live, trained


@pytest.fixture
def make(runtime):
    live(runtime, -10, 0)
    return lambda **options: trained(runtime, **options).version


def file_of(runtime, version):
    return runtime.settings.data_dir / f"models/v1/versions/{version.id}.zip"


def test_a_version_keeps_its_span_settings_and_scores(make, registry):
    made = make(offset=1)
    [stored] = registry.versions()
    assert stored == made and stored.recipe.options == {"offset": 1} and stored.learnt == ("pm25",)
    assert (stored.trained_to - stored.trained_from).days == 8 and stored.held_out.start == stored.trained_to
    own, naive = stored.held_out.scores
    assert own.mae == pytest.approx(1, abs=0.15) and naive.mae > 5 and own.cases == naive.cases


def test_a_worker_loads_each_version_once_and_follows_at_once(make, runtime, registry):
    models = runtime.serving_models("cpu")
    assert models.for_step(15) is None
    make(offset=1)
    assert models.for_step(15) is models.for_step(15) and models.for_step(60) is None
    make(offset=2)
    assert models.for_step(15).spec.options == {"offset": 2}
    registry.roll_back(15)
    assert models.for_step(15).spec.options == {"offset": 1}
    with pytest.raises(DustcastError, match="no sound version"):
        registry.roll_back(15)


def test_nothing_replaces_a_pinned_version(make, runtime, registry):
    first, _ = make(), make()
    registry.pin(first)
    assert not trained(runtime).serving
    with pytest.raises(DustcastError, match="pinned"):
        registry.roll_back(15)
    registry.unpin(15)
    assert registry.selection(15).current == first.id
    assert trained(runtime).serving


@pytest.mark.parametrize("damage", ["truncated", "flipped", "missing"])
def test_a_damaged_file_falls_back_visibly_until_it_is_mended(make, runtime, registry, caplog, damage):
    first, second = make(), make()
    path = file_of(runtime, second)
    whole = path.read_bytes()
    path.write_bytes(whole[:100] if damage == "truncated" else whole[:120] + bytes([whole[120] ^ 1]) + whole[121:])
    if damage == "missing":
        path.unlink()
    models = runtime.serving_models("cpu")
    assert models.for_step(15) and models.loaded(15).version == first.id
    assert second.id in caplog.text and runtime.stats.get("model_failures") == 1
    status = step_status(registry, 15)
    assert status.serving.id == first.id and second.id in status.problem

    path.write_bytes(whole)
    runtime.clock.now += 301
    assert models.loaded(15).version == second.id and step_status(registry, 15).problem is None


def test_damaged_records_are_visible_and_do_not_stop_a_running_worker(make, runtime, registry):
    version, models = make(), runtime.serving_models("cpu")
    assert models.for_step(15)
    for path in (runtime.settings.data_dir / "models").rglob("*.*"):
        path.write_bytes(b"\xff garbage")
    assert models.loaded(15).version == version.id
    assert runtime.serving_models("cpu").for_step(15) is None
    assert "damaged" in step_status(registry, 15).problem
    mended = make()
    assert step_status(registry, 15).serving == mended and step_status(registry, 15).problem is None


def test_pruning_keeps_the_newest_and_those_to_roll_back_to(make, registry):
    served = [make(), make()]
    model = registry.load(served[0].id)
    losers = [registry.add(model, served[0]) for _ in range(6)]
    registry.prune(15, 2)
    assert {version.id for version in registry.versions()} == {version.id for version in served + losers[-2:]}
    with pytest.raises(DustcastError, match="missing"):
        registry.load(losers[0].id)


def test_versions_added_at_once_are_all_kept(make, registry):
    version = make()
    model = registry.load(version.id)
    with ThreadPoolExecutor(4) as pool:
        added = list(pool.map(lambda _: registry.add(model, version), range(12)))
        list(pool.map(registry.promote, added))
    assert len({each.id for each in registry.versions()}) == 13
    assert registry.load(registry.selection(15).current)


def test_a_model_that_gives_nan_is_not_registered(make, registry):
    with pytest.raises(DustcastError, match="not a finite number"):
        make(nan=30)
    assert registry.versions() == []
