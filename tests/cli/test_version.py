import tomllib

from tests.support.monitoring import ROOT


def test_the_version_is_the_projects(command):
    version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    assert command("--version").output == f"dustcast {version}\n"
