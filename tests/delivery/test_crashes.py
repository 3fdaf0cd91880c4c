import subprocess
import sys

from dustcast.store.private_redis import private_redis
from tests.delivery.post_office import PostOffice, event
from tests.support.receiver import Reply
from tests.support.service import eventually

WORKER = """
import pathlib, sys
from dustcast.delivery.loop import deliver_forever
from dustcast.operations.runtime import Runtime
from dustcast.settings.load import load_settings
runtime = Runtime(load_settings(pathlib.Path(sys.argv[1])))
deliver_forever(runtime.outbox, runtime.current, runtime.new_supervisor())
"""


def test_a_message_in_flight_survives_kill_9_of_its_worker_and_of_redis(tmp_path):
    with private_redis(tmp_path) as redis, PostOffice(tmp_path) as office:
        receiver = office.receiver(Reply(stall=True))
        config = office.config_file(tmp_path, receiver.webhook(timeout_seconds=60))
        office.announce(event("a"), event("a", 2))
        with subprocess.Popen([sys.executable, "-c", WORKER, config]) as worker:
            try:
                receiver.wait(timeout=60)
            finally:
                worker.kill()
        redis.process.kill()
        office.start()
        assert [request.id for request in receiver.wait(3)] == [event("a").id, event("a").id, event("a", 2).id]


def test_a_worker_that_starts_before_redis_delivers_once_it_is_there(tmp_path, caplog):
    with PostOffice(tmp_path) as office:
        receiver = office.receiver()
        office.start(receiver.webhook())
        eventually(lambda: "sending messages failed" in caplog.text)
        with private_redis(tmp_path):
            office.announce(event("a"))
            assert receiver.wait()[0].id == event("a").id


def test_an_answer_that_comes_while_redis_is_down_is_recorded_afterwards(tmp_path, caplog):
    with PostOffice(tmp_path) as office:
        receiver = office.receiver(Reply(stall=True))
        with private_redis(tmp_path):
            stop = office.start(receiver.webhook(timeout_seconds=60))
            office.announce(event("a"), event("a", 2))
            receiver.wait()
        receiver.release()
        eventually(lambda: "sending messages failed" in caplog.text)
        with private_redis(tmp_path):
            office.drain()
            stop()
    assert [request.id for request in receiver.requests] == [event("a").id, event("a", 2).id]
