import pytest

from dustcast_models.forecasters import FORECASTERS


@pytest.fixture(autouse=True)
def clockwork(monkeypatch):
    monkeypatch.setitem(FORECASTERS, "clockwork", "tests.forecasting.world:Clockwork")


@pytest.fixture
def runtime(make_runtime):
    return make_runtime(model={"name": "clockwork"})


@pytest.fixture
def registry(runtime):
    return runtime.registry
