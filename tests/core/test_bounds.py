import pytest
from typer.testing import CliRunner

from dustcast.cli import build_app
from tests.support.service import NOON

REFUSED = [("2026", "such as 2026-01-01"), ("202603", "such as 2026-03-01"), ("9" * 19, "between 1970 and 2200")]


@pytest.mark.parametrize(("text", "reason"), REFUSED)
def test_a_bound_that_would_be_misread_is_refused(service, tmp_path, text, reason):
    service.post({"site": "a", "time": NOON - 60, "pm25": 5})
    assert reason in service.site("a", "series", to=text).json()["detail"]
    command = ["export", "air", "--out", str(tmp_path / "air.csv"), "--data-dir", str(tmp_path), "--to", text]
    assert reason in str(CliRunner().invoke(build_app(), command).exception)
