import gc
import os
import shutil
import ssl
from contextlib import ExitStack
from pathlib import Path

import pytest
from typer.testing import CliRunner

from dustcast.cli import build_app
from dustcast.store.db import Database
from dustcast.store.private_redis import private_redis, private_url
from tests.support.servers import redis_cluster
from tests.support.service import runtime_for, serving

pytest.register_assert_rewrite("tests.system.chaos")
pytest_plugins = ["pytester", "tests.support.skips"]

for name in [name for name in os.environ if name.startswith("DUSTCAST_")]:
    del os.environ[name]
os.environ["PATH"] += f"{os.pathsep}{Path(__file__).resolve().parents[1] / '.tools' / 'bin'}"
# Each HTTP client takes 40 ms to load a file of authorities. A folder is read only when one is needed.
if authorities := ssl.get_default_verify_paths().capath:
    os.environ.pop("SSL_CERT_FILE", None)
    os.environ["SSL_CERT_DIR"] = authorities
# The service syncs every write. Killing a process does not empty the page cache, so a disk would only add waits.
if os.access("/dev/shm", os.W_OK) and shutil.disk_usage("/dev/shm").free > 4 * 2**30:
    os.environ.setdefault("PYTEST_DEBUG_TEMPROOT", "/dev/shm")


def pytest_addoption(parser):
    parser.addoption("--cycles-a-day", type=int, default=3, help="How often the thirty-day test runs a cycle.")
    parser.addoption("--api-examples", type=int, default=8, help="Generated requests for each operation.")
    parser.addoption("--faults", type=int, default=8, help="How many faults the chaos test makes.")
    parser.addoption("--chaos-seed", type=int, default=1)
    parser.addoption("--damaged-segments", type=int, default=100, help="How many the segment reader is given.")
    parser.addoption("--chaos-only", help="The faults to make, by name and with commas.")
    parser.addoption("--redis-cluster", action="store_true", help="Use a three-primary cluster instead of one Redis.")


def pytest_collection_modifyitems(items):
    """The longest files start first, so that a parallel run does not end on one core."""
    longest = ("tests/system/", "in_browser", "test_every_forecaster", "tests/demo/", "tests/deploy/", "tests/docs/")
    items.sort(key=lambda item: not any(part in item.nodeid.partition("::")[0] for part in longest))
    # What has been imported is never garbage, and scanning it takes half a second each time.
    gc.freeze()


@pytest.fixture(scope="session")
def redis_server(tmp_path_factory, pytestconfig):
    folder = tmp_path_factory.mktemp("redis")
    if pytestconfig.getoption("redis_cluster"):
        with redis_cluster(folder) as nodes:
            yield nodes[0].url
    else:
        with private_redis(folder):
            yield private_url(folder)


@pytest.fixture
def redis_url(redis_server):
    """An empty Redis."""
    Database(redis_server).client.flushall()
    return redis_server


@pytest.fixture
def make_runtime(tmp_path, redis_url):
    """Takes `clock` (by default a FakeClock at NOON + 30 s) and any settings, as in the TOML file."""
    return lambda **settings: runtime_for(tmp_path / "data", redis_url, **settings)


@pytest.fixture
def make_service(make_runtime):
    with ExitStack() as stack:
        yield lambda **settings: stack.enter_context(serving(make_runtime(**settings)))


@pytest.fixture
def service(make_service):
    return make_service()


@pytest.fixture(scope="session")
def shared():
    """The folder of real data sets, which are not ours to ship."""
    folder = Path(__file__).resolve().parents[2] / "shared"
    if not folder.is_dir():
        pytest.skip("the real data sets are not in ../shared")
    return folder


@pytest.fixture
def command(tmp_path, redis_url):
    """Runs `dustcast` in this process, on the data of the test's service."""

    def run(*arguments, **variables):
        env = {"DUSTCAST_REDIS_URL": redis_url, "DUSTCAST_DATA_DIR": str(tmp_path / "data")} | variables
        return CliRunner().invoke(build_app(), list(map(str, arguments)), env=env, catch_exceptions=False)

    return run
