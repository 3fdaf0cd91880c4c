import pytest

from dustcast.operations.check import check
from dustcast.operations.sites import edits
from dustcast.store.damage import damaged_files
from dustcast_models.errors import DustcastError
from tests.support.service import NOON
from tests.support.stored import archived, cut_short, files, values


@pytest.fixture
def runtime(make_runtime):
    runtime = make_runtime()
    archived(runtime, [NOON - 1000, NOON - 60], [1, 2])
    edits.set_maintenance(runtime, "a", True, "me")
    return runtime


def test_what_can_be_rebuilt_is_repaired(runtime, make_runtime, command):
    assert "None is damaged" in command("check").stdout
    names = [cut_short(files(runtime, folder)[0]) for folder in ("archive/v1/buckets", "archive/v1/ledgers", "sites")]
    _, damage = check(later := make_runtime(), clear=True)
    assert ([name.rpartition("/")[2] for name in damage.repaired], damage.lost) == (names, [])
    assert (values(later), later.settings.site("a").maintenance) == ([1, 2], True)
    assert "None is damaged" in command("check").stdout


def test_a_loss_fails_the_check_until_the_file_is_put_back_or_given_up(runtime, command):
    [path] = files(runtime, "archive/v1/air")
    sound = path.read_bytes()
    cut_short(path)
    for _ in range(2):
        with pytest.raises(DustcastError, match="some data is lost"):
            command("check")
    path.write_bytes(sound)
    assert f"Repaired:\n  {damaged_files(runtime.blobs)[0]}" in command("check").stdout
    path.write_bytes(sound[:-1] + b"?")
    assert "Could not be rebuilt" in command("check", "--clear").stdout
    assert (damaged_files(runtime.blobs), values(runtime)) == ([], [1, 2])


def test_an_empty_folder_does_not_pass(make_runtime):
    with pytest.raises(DustcastError, match="nothing is stored"):
        check(make_runtime())
