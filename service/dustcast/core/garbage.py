"""How often a process of ours looks for cyclic garbage. A program that only imports dustcast keeps its own rate."""

import atexit
import gc


def collect_seldom() -> None:
    """At Python's own rate, a third of a start goes on scanning what is being imported. An exit scans it again."""
    gc.set_threshold(20_000)
    atexit.register(gc.freeze)
