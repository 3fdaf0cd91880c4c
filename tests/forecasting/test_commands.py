import pyarrow.parquet as pq
import pytest

from dustcast.store.blobs import Blobs
from dustcast.store.registry import Registry
from tests.forecasting.world import air, run


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """The default data folder, with no service and no Redis."""
    monkeypatch.chdir(tmp_path)
    pq.write_table(air(-10, 0), "air.parquet")
    return Registry(Blobs(tmp_path / "dustcast-data"))


def test_train_from_a_file_scores_beside_persistence_and_serves(folder):
    result = run("train", "air.parquet", "--model", "clockwork", "--lambda", 5)
    [version] = folder.versions()
    assert folder.selection(15).current == version.id and folder.load(version.id).spec.under_penalty == 5
    assert "persistence" in result.stdout and f"{version.held_out.scores[1].mae:.2f}" in result.stdout
    assert "too little usable pm10" in result.stdout


def test_train_from_stored_history_on_another_step(folder):
    run("import", "air.parquet")
    assert "step_minutes = 60" in run("train", "--model", "clockwork", "--step", 60).stdout
    assert folder.selection(60).current and not folder.selection(15).current
    run("train", "--model", "clockwork")
    assert "give --step 15 or 60" in str(run("models", "rollback").exception)


def test_search_keeps_what_it_found(folder):
    result = run(
        "train", "air.parquet", "--model", "moving-average", "--search", "qpso", "--particles", 2, "--rounds", 1
    )
    assert "2 trials" in result.stdout and "window" in folder.versions()[0].choices.options


def test_a_history_too_short_to_hold_out_is_all_learnt(folder):
    pq.write_table(air(-5.5, 0), "short.parquet")
    assert "no scores" in run("train", "short.parquet", "--model", "clockwork").stdout
    assert folder.versions()[0].trained_to.hour == 12


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        (air(-2, 0), "too little history of pm25"),
        (air(-10, 0, swing=0), "constant"),
        (air(-10, 0).select(["site", "time", "pm25"]).rename_columns(["site", "time", "no2"]), "no usable pm25"),
    ],
)
def test_unusable_history_says_why_and_changes_nothing(folder, table, cause):
    run("train", "air.parquet", "--model", "clockwork")
    before = folder.selection(15)
    pq.write_table(table, "bad.parquet")
    assert cause in str(run("train", "bad.parquet", "--model", "clockwork").exception)
    assert folder.selection(15) == before and len(folder.versions()) == 1


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["train", "--model", "clockwork"], "no air-quality history"),
        (["train", "--model", "oracle"], "no model named"),
        (["train", "--model", "clockwork", "--step", 7], "--step must be"),
        (["train", "--model", "clockwork", "--search", "luck"], "no search called"),
        (["train", "--model", "clockwork", "--sheet", "one"], "need a FILE"),
        (["models", "pin", "../9"], "no version"),
        (["models", "rollback"], "no trained model"),
        (["report"], "no readings"),
        (["report", "--month", "March"], "like 2026-03"),
        (["report", "--timezone", "Mars"], "not a time zone"),
    ],
)
def test_mistakes_are_named(folder, arguments, cause):
    assert cause in str(run(*arguments).exception)


def test_list_pin_unpin_and_roll_back(folder):
    assert "No model has been trained" in run("models").stdout
    for _ in range(3):
        run("train", "air.parquet", "--model", "clockwork")
    third, second, first = (version.id for version in folder.versions())

    def states():
        return {
            line.split()[0]: line.split()[1] for line in run("models", "list").stdout.splitlines() if line[:1] == "v"
        }

    assert states()[third] == "serving"
    run("models", "rollback")
    assert states()[second] == "serving"
    run("models", "pin", "1")
    assert "another version is pinned" in run("train", "air.parquet", "--model", "clockwork").stdout
    assert states()[first] == "pinned"
    run("models", "unpin")
    assert states()[first] == "serving"
    assert "Held out" in run("models", "show", first).stdout
    assert "No model has been trained" in run("models", "--data-dir", "elsewhere", "list").stdout
