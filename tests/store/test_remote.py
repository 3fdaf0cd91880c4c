"""Against a mock of S3's HeadObject, GetObject and ListObjectsV2."""

import hashlib
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from dustcast.core.supervision import Supervisor
from dustcast.operations.sites.edits import finish_edits
from dustcast.server.retrain_scheduler import RetrainScheduler
from dustcast.server.upkeep import BacklogDrainer
from dustcast.store.blobs import Blobs

NO_OBJECTS = b"<ListBucketResult><IsTruncated>false</IsTruncated><KeyCount>0</KeyCount></ListBucketResult>"


class S3(BaseHTTPRequestHandler):
    """It has one object, `file`, which goes on to its next version after each request."""

    def do_GET(self):
        self.server.requests.append(self.path)
        versions, status, body, headers = self.server.versions, 404, b"", {}
        if "list-type" in self.path:
            status, body = 200, NO_OBJECTS
        elif self.path.endswith("/file"):
            status, body = 200, versions.pop(0) if len(versions) > 1 else versions[0]
            headers["ETag"] = f'"{hashlib.md5(body).hexdigest()}"'
            if self.headers.get("If-Match", headers["ETag"]) != headers["ETag"]:
                status, body = 412, b""
            elif wanted := self.headers.get("Range"):
                first, last = map(int, wanted.removeprefix("bytes=").split("-"))
                status, body = (206 if first < len(body) else 416), body[first : last + 1]
        self.send_response(status)
        for name, value in (headers | {"Content-Length": len(body)}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body if self.command == "GET" else b"")

    do_HEAD = do_GET

    def log_message(self, *_):
        pass


@pytest.fixture
def s3(monkeypatch):
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    with ThreadingHTTPServer(("127.0.0.1", 0), S3) as server:
        server.requests, server.versions = [], []
        server.url = f"s3://id:secret@dust/city?endpoint_override=127.0.0.1:{server.server_port}&scheme=http&region=x"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


@pytest.mark.parametrize("new", [b"a much longer version", b"short", b"the same size"])
def test_an_object_that_is_replaced_during_a_read_is_read_whole(s3, new):
    s3.versions += [b"first version", new]
    assert Blobs(s3.url).get("file") == new


def test_an_idle_service_asks_the_storage_nothing_until_a_change_is_announced(s3, make_runtime):
    runtime = make_runtime(storage_url=s3.url)
    tasks = (BacklogDrainer(runtime, Supervisor()), RetrainScheduler(runtime, None).look, runtime.current.reload)

    def requests():
        s3.requests.clear()
        for task in tasks:
            task()
        finish_edits(runtime)
        return len(s3.requests)

    assert requests()
    assert not requests()
    for topic in ("edits", "archive"):
        runtime.announcements.announce(topic)
        assert requests()
        assert not requests()
