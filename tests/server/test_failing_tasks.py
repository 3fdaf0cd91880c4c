from dustcast.delivery import loop
from tests.support.console import signed_in
from tests.support.service import eventually


def test_a_workers_failing_task_shows_in_the_probe_the_metrics_and_the_console(service, monkeypatch):
    assert service.http.get("/readyz").json()["failing"] == []
    monkeypatch.setattr(loop, "Sender", None)
    service.start_worker()
    eventually(lambda: service.http.get("/readyz").json()["failing"] == ["delivery"])
    assert 'dustcast_task_failing{task="delivery"} 1.0' in service.http.get("/metrics").text
    with signed_in(service.url) as console:
        assert "Part of the service is failing: delivery." in console.get("/").text
