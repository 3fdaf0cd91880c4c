"""NHITS as a yardstick, kept running so that it can be timed just before and after what it is compared with."""

import subprocess
from contextlib import contextmanager
from pathlib import Path

SITES = 10_000


@contextmanager
def nhits(python, sites=SITES):
    """Gives a function that times one call, or None without an interpreter that has neuralforecast."""
    if not python:
        yield None
        return
    command = [python, Path(__file__).with_name("nhits_process.py"), str(sites)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as peer:

        def seconds():
            print(file=peer.stdin, flush=True)
            return float(peer.stdout.readline())

        # The first call is slower.
        seconds()
        yield seconds
