"""Runs the tutorial's own commands in one shell, as its reader does."""

import csv
import os
import re
import signal
import socket
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
TUTORIAL = (ROOT / "docs/tutorial.md").read_text(encoding="utf-8")


def blocks(language):
    return re.findall(rf"^```{language}\n(.*?)^```$", TUTORIAL, re.M | re.S)


def on_free_ports(script):
    with socket.create_server(("127.0.0.1", 0)) as service, socket.create_server(("127.0.0.1", 0)) as receiver:
        ports = {"8000": service.getsockname()[1], "9000": receiver.getsockname()[1]}
    return re.sub(r"\b(8000|9000)\b", lambda match: str(ports[match[0]]), script)


def run_in_shell(script, folder):
    """Gives what the script printed. Nothing that it started outlives the call."""
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    transcript = folder / "transcript"
    with transcript.open("wb") as output:
        shell = subprocess.Popen(
            ["bash", "-euo", "pipefail", "-c", script],
            cwd=folder,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )
    try:
        with suppress(subprocess.TimeoutExpired):
            shell.wait(120)
    finally:
        with suppress(ProcessLookupError):
            os.killpg(shell.pid, signal.SIGKILL)
    printed = transcript.read_text(encoding="utf-8")
    logs = [log.read_text(encoding="utf-8") for log in folder.parent.glob("*/*.log")]
    assert shell.wait() == 0, "\n".join([printed, *logs])
    return printed


@pytest.fixture
def clone(tmp_path):
    folder = tmp_path / "clone"
    folder.mkdir()
    (folder / "docs").symlink_to(ROOT / "docs")
    return folder


def test_the_install_step_names_targets_that_make_knows():
    make = blocks("sh")[0].splitlines()[0].split()
    assert make[0] == "make"
    rules = re.findall(r"^(\S+):", (ROOT / "Makefile").read_text(), re.M)
    assert set(make[1:]) <= set(rules)


def test_the_tutorial_ends_with_an_alert_at_the_webhook_and_its_pass_done(clone):
    _install, *steps = blocks("sh")  # The test's own environment stands in for the installation.

    printed = run_in_shell(on_free_ports("\n".join(steps)), clone)

    opened = re.findall(r"^alert\.opened (\S+) (.*)$", printed, re.M)
    assert len(opened) == 1, printed
    alert, message = opened[0]
    assert message.startswith("moon-bay: PM10 went over the threshold")
    assert "Send truck-1 to arrive" in message

    header = blocks("text")[-1].splitlines()[0]
    visits = csv.DictReader(printed[printed.index(header) :].splitlines())
    passes = [(visit["truck"], visit["place"], visit["alert"]) for visit in visits if visit["kind"] == "pass"]
    assert ("truck-1", "moon-bay", alert) in passes, printed
    assert re.search(r'"state":"done".*"evidence":"person","litres":1800', printed)
