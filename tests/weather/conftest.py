import pytest

from dustcast.weather import past, polling
from tests.support.service import FakeClock
from tests.weather.provider_mocks import Provider


@pytest.fixture
def provider(monkeypatch):
    for module in (past, polling):
        monkeypatch.setattr(module, "GAP_SECONDS", 0)
    with Provider(FakeClock()) as server:
        yield server
        server.shutdown()
