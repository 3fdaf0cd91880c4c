"""Seeded faults against real processes. `--faults 100` makes the long run, and `--chaos-seed` another one."""

import random
import sys
from contextlib import ExitStack
from itertools import cycle, islice

import pytest

from tests.system.chaos.faults import LONG, QUICK
from tests.system.chaos.world import World


@pytest.mark.skipif(sys.platform != "linux", reason="needs prlimit")
@pytest.mark.timeout(7200)
def test_no_fault_loses_or_doubles_a_reading_or_an_alert(tmp_path, pytestconfig):
    chance = random.Random(pytestconfig.getoption("chaos_seed"))
    faults = list(islice(cycle([*QUICK, *LONG]), pytestconfig.getoption("faults")))
    chance.shuffle(faults)
    if names := pytestconfig.getoption("chaos_only"):
        faults = [{fault.__name__: fault for fault in (*QUICK, *LONG)}[name] for name in names.split(",")]
    with ExitStack() as stack:
        world = World(tmp_path, stack, chance)
        for fault in faults:
            world.play(fault)
        world.check()
