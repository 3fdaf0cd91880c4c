import io
import threading
import zipfile
from concurrent.futures import ThreadPoolExecutor
from datetime import date

from dustcast.server import report_process
from dustcast.store.reports import Order, Ordered
from tests.support.console import signed_in
from tests.support.service import NOON, eventually


def with_history(make_service):
    """No worker runs, so a test says when a report is made."""
    service = make_service(sites={"bay": {"groups": ["东区"]}}, model={"name": "persistence"})
    times = range(NOON - 3 * 86_400, NOON, 900)
    service.post([{"site": "bay", "time": time, "pm25": 20 + (time // 900) % 37} for time in times])
    service.runtime.stats.beat("worker", "cpu")
    return service


def make_next(service):
    service.runtime.settings.alike(["a"])  # as a cycle has done in any real worker
    report_process.make_next_report(service.runtime, threading.Event())
    service.runtime.stats.beat("worker", "cpu")


def test_a_double_click_makes_one_monthly_report_which_opens_and_saves(make_service):
    service = with_history(make_service)
    with signed_in(service.url) as console, ThreadPoolExecutor() as pool:
        assert 'value="2026-02-01" selected' in console.get("/console/reports").text
        list(pool.map(lambda _: console.submit("/console/reports/monthly", month="2026-02-01", place="东区"), range(3)))
        [report] = service.runtime.reports.all()
        assert "data-waiting" in console.get("/console/reports").text
        assert console.get(f"/console/reports/file?id={report.id}").status_code == 404

        make_next(service)
        assert "data-waiting" not in console.get("/console/reports").text
        opened = console.get(f"/console/reports/file?id={report.id}")
        assert "Dust report: February 2026" in opened.text
        assert opened.headers["content-security-policy"].startswith("sandbox")
        saved = console.get(f"/console/reports/file?id={report.id}&save=xlsx", headers={"Accept-Encoding": ""})
        assert saved.headers["content-disposition"].endswith("dust-report_%E4%B8%9C%E5%8C%BA_2026-02.xlsx")
        assert "xl/workbook.xml" in zipfile.ZipFile(io.BytesIO(saved.content)).namelist()

        service.clock.now += 86_401
        assert "not kept any more" in console.get(f"/console/reports/file?id={report.id}").text


def test_a_replay_gives_its_page_or_says_why_not(make_service, monkeypatch):
    # The monthly report's test covers the process, whose start would take most of this one's time.
    monkeypatch.setattr(
        report_process, "run_apart", lambda _, runtime, order, *__: (report_process._attempt(runtime, *order), 0)
    )
    service = with_history(make_service)
    with signed_in(service.url) as console:
        assert "quarter-hour" in console.submit("/console/reports/replay", first="2026-02-28", schedule="9:10").text
        assert "no site or group" in console.submit("/console/reports/replay", first="2026-02-28", place="x").text
        for first in ("2026-02-28", "2026-01-01"):
            console.submit("/console/reports/replay", first=first, schedule="08：30，14:00")
            make_next(service)
        failed, made = service.runtime.reports.all()
        assert (failed.state, failed.problem) == ("failed", "There are no air readings to replay in those days.")
        assert "08:30" in console.get(f"/console/reports/file?id={made.id}").raise_for_status().text


def test_the_queue_is_short_and_a_report_can_be_stopped(make_service):
    service = with_history(make_service)
    with signed_in(service.url) as console:
        replies = [console.submit("/console/reports/replay", first=f"2026-02-{day}") for day in range(20, 26)]
        assert [reply.status_code for reply in replies] == [303] * 5 + [429]
        oldest = service.runtime.reports.all()[-1]
        (making := threading.Thread(target=make_next, args=[service])).start()
        eventually(lambda: service.runtime.reports.all()[-1].state == "running")
        console.submit(f"/console/reports/remove?id={oldest.id}")
        making.join()
    assert [each.state for each in service.runtime.reports.all()] == ["waiting"] * 4
    assert not any(name[0] == "reports" for name in service.runtime.stats.all())


def test_a_report_that_keeps_ending_its_worker_is_given_up(make_runtime):
    runtime = make_runtime()
    order = Order("replay", date(2026, 1, 1), date(2026, 1, 2), "UTC", "en")
    runtime.reports.add(Ordered("a", order, "admin", NOON, "running", starts=3))
    report_process.make_next_report(runtime, threading.Event())
    assert runtime.reports.all()[0].state == "failed" and runtime.stats.get(("reports", "failed")) == 1
