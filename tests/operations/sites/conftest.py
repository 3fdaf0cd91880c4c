import pytest
from typer.testing import CliRunner

from dustcast.cli import build_app


@pytest.fixture
def command(tmp_path, redis_url):
    """Runs `dustcast` in this process, on the data of the test's service."""

    def run(*arguments, **variables):
        env = {"DUSTCAST_REDIS_URL": redis_url, "DUSTCAST_DATA_DIR": str(tmp_path / "data")} | variables
        return CliRunner().invoke(build_app(), list(map(str, arguments)), env=env, catch_exceptions=False)

    return run
