"""What is found damaged is kept and counted, so that it stops nothing else and does not go unnoticed."""

import logging
from contextlib import suppress

from dustcast.store.blobs import DAMAGED, Blobs
from dustcast.store.db import REDIS_ERRORS, Database
from dustcast.store.stats import Stats

log = logging.getLogger(__name__)


def set_aside(blobs: Blobs, name: str, data: bytes, cause: str) -> None:
    """Moves a file to the folder of damaged ones, under the same name."""
    blobs.put(f"{DAMAGED}/{name}", data)
    blobs.delete(name)
    log.error("%s is damaged (%s), and was moved to %s/", name, cause, DAMAGED)


def keep_copy(blobs: Blobs, name: str, data: bytes) -> None:
    """For a file that its reader can do without, and that a later write replaces. Repeating it does nothing."""
    with suppress(OSError):
        if blobs.get(f"{DAMAGED}/{name}") != data:
            log.error("%s is damaged; a copy is in %s/", name, DAMAGED)
            blobs.put(f"{DAMAGED}/{name}", data)


def damaged_files(blobs: Blobs, folder: str = "") -> list[str]:
    """By the names that they had. They stay until `dustcast check --clear`."""
    return [name.removeprefix(f"{DAMAGED}/") for name in blobs.walk(f"{DAMAGED}/{folder}".rstrip("/"))]


def note_damaged_record(db: Database, what: str) -> None:
    """For a record in Redis that the caller drops."""
    log.error("%s in Redis is damaged, and is dropped", what)
    with suppress(*REDIS_ERRORS):
        Stats(db).add({"damaged_records": 1})
