import pytest

from dustcast.forecasting.weather import past, polling
from tests.forecasting.weather.provider_mocks import Provider
from tests.support.service import FakeClock


@pytest.fixture
def provider(monkeypatch):
    for module in (past, polling):
        monkeypatch.setattr(module, "GAP_SECONDS", 0)
    with Provider(FakeClock()) as server:
        yield server
        server.shutdown()
