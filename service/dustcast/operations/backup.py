"""A backup is one ZIP file: what is in Redis, every stored file, the admin key and the note of the settings."""

import zipfile
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from dustcast.operations.check import damage_so_far
from dustcast.operations.runtime import Runtime
from dustcast.store import service_settings
from dustcast.store.archive import IMPORTS, ROOT
from dustcast.store.blobs import DAMAGED, Blobs, move_durably, whole_file
from dustcast.store.snapshot import dump_keys, names_sites
from dustcast.store.verifying import BAD_ZIP, fault_of, stored_files
from dustcast_models.errors import DustcastError

FORMAT = b"dustcast backup 2"
MADE_AT = "made_at"

# These are copied first and in this order, so that no file refers to something that was stored too late to be copied.
_FIRST = (f"{ROOT}/ledgers", IMPORTS, f"{ROOT}/air", f"{ROOT}/traffic")


def back_up(runtime: Runtime, path: Path) -> int:
    """Holds all that was acknowledged before it began, and stops nothing. Returns the number of files.

    The file at `path` is replaced only by a backup that has been read back, and that lacks nothing.
    """
    draft, copied, damaged = path.with_name(f"{path.stem}.incomplete{path.suffix}"), set[str](), set[str]()
    with runtime.redis_running(), whole_file(draft, 0o600) as file:
        with zipfile.ZipFile(file, "w") as backup:
            backup.comment = FORMAT
            backup.writestr(MADE_AT, str(runtime.clock()))
            # Redis comes first: what leaves it meanwhile arrives in the files.
            for number, dumped in enumerate(dump_keys(runtime.db)):
                backup.writestr(f"redis/{number}", dumped)
            for name, data in _files(runtime.blobs, copied):
                backup.writestr(f"files/{name}", data)
                if not name.startswith(f"{DAMAGED}/") and fault_of(name, data):
                    damaged.add(name)
            for own in (runtime.admin_key_file, runtime.settings.data_dir / service_settings.FILE):
                if own.exists():
                    backup.writestr(own.name, own.read_bytes())
        with zipfile.ZipFile(file) as backup:
            if backup.testzip():
                raise DustcastError(f"the backup did not read back as it was written; check the disk of {path}")
            _refuse_less(runtime, _parts_of(backup), path)
        damaged.update(damage_so_far(runtime).lost)
    if damaged:
        raise DustcastError(
            f"these files are damaged:{listed(sorted(damaged))}\nThe rest is saved in {draft}, and {path} is as it "
            "was, since it may hold sound copies. Run `dustcast check`."
        )
    move_durably(draft, path)
    return len(copied)


def listed(lines: list[str]) -> str:
    return "".join(f"\n  {line}" for line in lines)


def _refuse_less(runtime: Runtime, parts: set[str], path: Path) -> None:
    """A command that was given the wrong folder, or not the service's Redis, finds little or nothing."""
    advice = f"is {runtime.blobs.path('')} the service's data, and is its --config given?"
    if not parts:
        raise DustcastError(f"there is nothing to back up; {advice}")
    earlier: set[str] = set()
    with suppress(*BAD_ZIP, FileNotFoundError), zipfile.ZipFile(path) as backup:
        earlier = _parts_of(backup)
    if lacking := ", ".join(sorted(earlier - parts)):
        raise DustcastError(f"{path} holds what this backup would lack ({lacking}); {advice} If so, use another name")


def _parts_of(backup: zipfile.ZipFile) -> set[str]:
    parts = set()
    for name in backup.namelist():
        if name.startswith("redis/") and names_sites(backup.read(name)):
            parts.add("sites in Redis")
        elif name.startswith("files/") and (top := name.split("/")[1]) != DAMAGED:
            parts |= {top} if name.endswith(".parquet") or not name.startswith(f"files/{ROOT}/") else set()
    return parts


def _files(blobs: Blobs, copied: set[str]) -> Iterator[tuple[str, bytes]]:
    """Goes round again if a file was merged into another, or an import was committed, while copying."""
    complete = False
    while not complete:
        complete, imports = True, blobs.names(IMPORTS)
        for folder in (*_FIRST, None, DAMAGED):
            for name in stored_files(blobs, folder):
                if name not in copied:
                    data = blobs.get(name)
                    complete &= data is not None
                    if data is not None:
                        copied.add(name)
                        yield name, data
        complete &= imports == blobs.names(IMPORTS)
