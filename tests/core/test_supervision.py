import asyncio
import re
import sys
import threading
from pathlib import Path

import pytest

import dustcast
from dustcast.core import supervision
from dustcast.core.supervision import Supervisor
from tests.support.service import eventually


@pytest.fixture(autouse=True)
def quick(monkeypatch):
    for name, seconds in {"_FIRST_WAIT_SECONDS": 0.01, "_LINGER_SECONDS": 0.1, "_PROVEN_SECONDS": 0.1}.items():
        monkeypatch.setattr(supervision, name, seconds)


def crash():
    raise RuntimeError("out of order")


@pytest.mark.parametrize("ending", [crash, sys.exit, lambda: None])
def test_a_thread_that_ends_in_any_way_is_shown_and_started_again(ending, caplog):
    mended = threading.Event()
    with Supervisor() as tasks:
        tasks.keep("listening", lambda: tasks.stopping.wait() if mended.is_set() else ending())
        eventually(lambda: tasks.failing() == ["listening"])
        mended.set()
        eventually(lambda: not tasks.failing())
    assert "listening failed, and will be tried again" in caplog.text


def test_an_asyncio_task_is_started_again_and_cancelled_at_the_end():
    runs = []

    async def listen():
        runs.append("began")
        try:
            await (asyncio.Event().wait() if len(runs) > 2 else crash())
        finally:
            runs.append("ended")

    async def main():
        async with Supervisor() as tasks:
            tasks.keep_task("listening", listen)
            await asyncio.to_thread(eventually, lambda: len(runs) == 3)

    asyncio.run(main())
    assert runs == ["began", "ended"] * 2


def test_a_step_that_hangs_is_shown_until_it_ends():
    released = threading.Event()
    with Supervisor() as tasks:
        tasks.repeat("polling", released.wait, 60, hung_after=0.01)
        eventually(lambda: tasks.failing() == ["polling"])
        released.set()
        eventually(lambda: not tasks.failing())


def test_the_wait_doubles_with_each_failure_and_ends_with_a_success():
    tasks = Supervisor()
    for _ in range(20):
        with tasks.attempt("archiving"):
            crash()
    assert 20 < tasks.wait_left("archiving") <= 30
    with tasks.attempt("archiving"):
        pass
    assert tasks.wait_left("archiving") == 0


def test_nothing_else_starts_a_thread_or_a_process_that_lasts():
    source = Path(dustcast.__file__).parent
    starters = {path.name for path in source.rglob("*.py") if re.search(r"\b(Thread|Popen)\(", path.read_text())}
    # A lease is renewed only while its holder works, and road times are asked for once, within a time limit.
    assert starters == {"supervision.py", "children.py", "leases.py", "road_times.py"}
