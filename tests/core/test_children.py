from subprocess import PIPE

from dustcast.core import children
from dustcast.core.children import Supervised
from tests.support.service import eventually


def test_a_child_that_keeps_failing_has_its_reason_logged(caplog):
    child = Supervised("the child", ["sh", "-c", "echo no such setting; exit 1"], stdout=PIPE)
    child.keep_alive()
    try:
        eventually(lambda: "status 1, having said 'no such setting'" in caplog.text, seconds=5)
    finally:
        child.stop(timeout=5)


def test_a_restart_that_fails_is_tried_again(monkeypatch):
    def no_memory(*_, **__):
        monkeypatch.undo()
        raise OSError("Cannot allocate memory")

    child = Supervised("the child", ["sleep", "60"], stdout=PIPE)
    first = child.process
    monkeypatch.setattr(children, "start_tied", no_memory)
    child.keep_alive()
    try:
        first.kill()
        eventually(lambda: child.process is not first, seconds=5)
    finally:
        child.stop(timeout=5)
