import os
import re
import shutil
from pathlib import Path

import httpx
import pytest

from dustcast.server.app import create_app
from dustcast.server.serve import listening
from tests.support.certificates import make_certificate
from tests.support.servers import Process, free_port, is_listening
from tests.support.service import ADMIN_KEY, eventually

CADDYFILE = Path(__file__).parents[2] / "deploy/https/Caddyfile"
DEVICE = f"/v1/devices/airgradient?site=a&key={ADMIN_KEY}"


def post_and_sign_in(url, trust):
    with httpx.Client(base_url=url, verify=trust) as client:
        assert client.post(DEVICE, json={"pm02": 7}).json()["accepted"] == 1
        token = re.search(r'name="token" value="(\w+)"', client.get("/console/sign-in").text)[1]
        reply = client.post("/console/sign-in", data={"key": ADMIN_KEY, "token": token})
        assert (reply.status_code, "Secure" in reply.headers["set-cookie"]) == (303, True)
        assert client.get(reply.headers["location"]).status_code == 200


def test_the_service_speaks_https_and_takes_up_a_renewed_certificate(make_runtime, tmp_path):
    certificate, key, first = make_certificate(tmp_path / "live")
    runtime = make_runtime(tls={"certificate": certificate, "key": key})
    with listening(create_app(runtime), "127.0.0.1", 0, runtime.settings.tls) as url:
        assert url.startswith("https://")
        post_and_sign_in(url, first)
        new_certificate, new_key, second = make_certificate(tmp_path / "renewed")
        new_certificate.replace(certificate)
        assert httpx.get(f"{url}/healthz", verify=first).is_success
        new_key.replace(key)
        assert httpx.get(f"{url}/healthz", verify=second).is_success
        with pytest.raises(httpx.ConnectError):
            httpx.get(f"{url}/healthz", verify=first)


@pytest.mark.skipif(not shutil.which("caddy"), reason="caddy is not installed")
def test_the_shipped_proxy_serves_devices_and_the_console_and_logs_no_key(make_runtime, tmp_path):
    certificate, key, trust = make_certificate(tmp_path)
    port, upstream = free_port(), free_port()
    env = dict.fromkeys(("HOME", "XDG_DATA_HOME", "XDG_CONFIG_HOME"), str(tmp_path)) | {
        "PATH": os.environ["PATH"],
        "PUBLIC_NAME": f"localhost:{port}",
        "BIND": "127.0.0.1",
        "HTTP_PORT": str(free_port()),
        "TLS": f"tls {certificate} {key}",
        "UPSTREAM": f"127.0.0.1:{upstream}",
        "PATIENCE": "0s",
    }
    url = f"https://localhost:{port}"
    with Process(["caddy", "run", "--config", CADDYFILE], tmp_path / "caddy", env=env) as caddy:
        eventually(lambda: is_listening(port) or caddy.popen.poll() is not None)
        assert caddy.popen.poll() is None, caddy.log.read_text()
        with listening(create_app(make_runtime()), "127.0.0.1", upstream):
            post_and_sign_in(url, trust)
        assert httpx.post(url + DEVICE, json={}, verify=trust).status_code == 502
        eventually(lambda: '"status":502' in caddy.log.read_text())
        assert ADMIN_KEY not in caddy.log.read_text()
