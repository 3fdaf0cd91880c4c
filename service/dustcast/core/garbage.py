"""How often a process of ours looks for cyclic garbage. A program that only imports dustcast keeps its own rate."""

import atexit
import gc


def collect_seldom() -> None:
    """At Python's own rate, a third of a start goes on scanning what is being imported. An exit scans it again."""
    gc.set_threshold(20_000)
    atexit.register(gc.freeze)


def reuse_freed_memory() -> None:
    """For work that makes and drops many arrays of some megabytes, each of which would wait for fresh pages.

    glibc gives a block back to the system unless a larger one, of up to 32 MB, has been freed before.
    """
    bytes(30 * 2**20)
