import pytest

from tests.delivery.post_office import PostOffice


@pytest.fixture
def office(tmp_path, redis_url, monkeypatch):
    monkeypatch.setattr("dustcast.delivery.loop.POLL_SECONDS", 0.03)
    monkeypatch.setattr("dustcast.delivery.loop._GRACE_SECONDS", 0.05)
    with PostOffice(tmp_path, redis_url) as office:
        yield office


@pytest.fixture
def quick_retries(monkeypatch):
    monkeypatch.setattr("dustcast.delivery.sender.backoff", lambda attempts, jitter: 0.02)
