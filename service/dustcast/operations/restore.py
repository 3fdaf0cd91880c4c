"""Fills a stopped, empty service from a backup."""

import time
import zipfile
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from dustcast.operations.backup import FORMAT, MADE_AT
from dustcast.operations.check import damage_so_far
from dustcast.operations.runtime import Runtime
from dustcast.store import service_settings
from dustcast.store.archive import ROOT
from dustcast.store.blobs import DAMAGED, whole_file
from dustcast.store.damage import keep_copy
from dustcast.store.db import REDIS_ERRORS
from dustcast.store.keys import Access, is_key_file
from dustcast.store.segments import Segment
from dustcast.store.snapshot import drop_keys, holds_data, load_keys
from dustcast.store.verifying import BAD_ZIP, STORED_NAME, fault_of, stored_files
from dustcast_models.errors import DustcastError

_FORMATS = (FORMAT, b"dustcast backup 1")
_UNFINISHED = "unfinished-restore"


@dataclass(frozen=True)
class Restored:
    """`keys` were not here before, and work again. `revoked` counts those left out for having been revoked here."""

    files: int
    made_at: float
    keys: list[Access]
    admin_key: bool
    revoked: int
    lost: list[str]


def restore(runtime: Runtime, path: Path, *, with_keys: bool = True) -> Restored:
    """If it fails, the service is left with no data. A damaged file in a sound backup is set aside, and named."""
    try:
        backup = zipfile.ZipFile(path)
        damaged = backup.testzip()
    except BAD_ZIP as error:
        raise DustcastError(f"{path} is not a backup, or is cut short: {error}") from None
    with backup:
        if backup.comment not in _FORMATS:
            raise DustcastError(f"{path} is not a backup that this version of dustcast can read")
        if damaged:
            raise DustcastError(f"{path} is damaged at {damaged}; nothing was restored")
        runtime.make_data_dir()
        with runtime.redis_running():
            return _restore(runtime, backup, with_keys)


def require_finished(runtime: Runtime) -> None:
    """Part of a backup must not pass for all of it."""
    if runtime.blobs.get(_UNFINISHED) is not None:
        raise DustcastError("a restore into this storage was cut short; run `dustcast restore` again")


def _restore(runtime: Runtime, backup: zipfile.ZipFile, with_keys: bool) -> Restored:
    blobs, members = runtime.blobs, backup.namelist()
    if runtime.stats.workers():
        raise DustcastError("the service is running; stop it before restoring")
    if blobs.get(_UNFINISHED) is not None:
        _undo(runtime)
    if holds_data(runtime.db) or any(map(Segment.parse, blobs.walk(ROOT))):
        raise DustcastError("there is data here already; restore into a new --data-dir, and an empty Redis")
    saved = {name for each in members if (name := each.removeprefix("files/")) != each and STORED_NAME.fullmatch(name)}
    keys = set(filter(is_key_file, saved))
    revoked = set(filter(runtime.keys.is_revoked, keys))
    names, earlier_keys = saved - (revoked if with_keys else keys), set(runtime.keys.all())
    admin_key = with_keys and "admin.key" in members
    # The marker lists what to take away again.
    added = names.difference(stored_files(blobs))
    blobs.put(_UNFINISHED, "\n".join(added).encode())
    try:
        drop_keys(runtime.db)
        if runtime.settings.redis_url is None:
            runtime.unarchived_marker.touch()
        for member in members:
            if member.startswith("redis/"):
                _load(runtime, backup.read(member))
        for name in sorted(names):
            data = backup.read(f"files/{name}")
            blobs.put(name, data)
            if not name.startswith(f"{DAMAGED}/") and fault_of(name, data):
                keep_copy(blobs, name, data)
        if admin_key:
            with whole_file(runtime.admin_key_file, 0o600) as file:
                file.write(backup.read("admin.key"))
        if service_settings.FILE in members:
            service_settings.restore_note(runtime.settings.data_dir, backup.read(service_settings.FILE))
    except BaseException:
        with suppress(OSError, *REDIS_ERRORS):
            _undo(runtime)
        raise
    blobs.delete(_UNFINISHED)
    back = [access for access in runtime.keys.all() if access not in earlier_keys]
    admin_key &= runtime.settings.admin_key is None
    return Restored(len(names), _made_at(backup), back, admin_key, len(revoked), damage_so_far(runtime).lost)


def _load(runtime: Runtime, dumped: bytes) -> None:
    try:
        load_keys(runtime.db, dumped)
    except (ValueError, *REDIS_ERRORS) as error:
        raise DustcastError(f"the backup could not be loaded into Redis: {error}; nothing was restored") from None


def _undo(runtime: Runtime) -> None:
    for name in (runtime.blobs.get(_UNFINISHED) or b"").decode().split():
        runtime.blobs.delete(name)
    drop_keys(runtime.db)
    runtime.blobs.delete(_UNFINISHED)


def _made_at(backup: zipfile.ZipFile) -> float:
    if MADE_AT in backup.namelist():
        return float(backup.read(MADE_AT))
    # Release 0.1 left only the local time at which it wrote each member.
    return max((time.mktime((*each.date_time, 0, 0, -1)) for each in backup.infolist()), default=0)
