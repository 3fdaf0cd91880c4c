"""The table service of an OSRM server, after its HTTP API's documentation, on a loopback socket."""

import json
import math
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.asked.append(self.path)
        self.server.awake.wait()
        status, body = self.server.reply or _table(urlsplit(self.path))
        with suppress(OSError):
            self.send_response(status)
            self.end_headers()
            self.wfile.write(json.dumps(body).encode())

    def log_message(self, *_):
        pass


def _table(url):
    """Roads are 200 km a degree, driven at 10 m/s eastwards and 20 otherwise.

    The map ends at 1° east, and what lies south of the equator is an island.
    """
    _, service, version, _profile, coordinates = url.path.split("/")
    options = {name: values[0] for name, values in parse_qs(url.query).items()}
    if (service, version) != ("table", "v1") or options.keys() - {"sources", "destinations", "annotations"}:
        return 400, {"code": "InvalidUrl"}
    points = [tuple(map(float, pair.split(","))) for pair in coordinates.split(";")]
    starts, ends = ([points[int(at)] for at in options[name].split(";")] for name in ("sources", "destinations"))
    if len(starts) * len(ends) > 100 * 100:
        return 400, {"code": "TooBig", "message": "Too many table coordinates"}
    body = {"code": "Ok"}
    for name, own in (("sources", starts), ("destinations", ends)):
        body[name] = [{"location": [min(x, 1), y], "distance": 111_000 * max(x - 1, 0)} for x, y in own]
    for kind in options.get("annotations", "duration").split(","):
        body[f"{kind}s"] = [[_leg(start, end).get(kind) for end in ends] for start in starts]
    return 200, body


def _leg(start, end):
    metres = 200_000 * math.dist(start, end)
    speed = 10 if end[0] > start[0] else 20
    return {} if (start[1] < 0) != (end[1] < 0) else {"distance": metres, "duration": metres / speed}


@contextmanager
def osrm_server():
    """Clear `awake` to make it hang, or set `reply` to a status and a body."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.asked, server.awake, server.reply = [], threading.Event(), None
        server.url = f"http://127.0.0.1:{server.server_port}"
        server.awake.set()
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield server
        finally:
            server.awake.set()
            server.shutdown()
