"""A backup is one ZIP file: what is in Redis, every stored file, and the admin key."""

import re
import zipfile
from collections.abc import Iterator
from pathlib import Path

import msgspec

from dustcast.operations.runtime import Runtime
from dustcast.store.archive import IMPORTS, ROOT
from dustcast.store.blobs import Blobs, whole_file
from dustcast.store.db import REDIS_ERRORS
from dustcast.store.snapshot import Dumped, drop_keys, dump_keys, holds_data, load_keys
from dustcast_models.errors import DustcastError

_FORMAT = b"dustcast backup 1"
# In the order of copying, so that no file refers to something that was stored too late to be copied.
_FOLDERS = (f"{ROOT}/ledgers", IMPORTS, f"{ROOT}/air", f"{ROOT}/traffic", ROOT, "models", "keys", "sites")
_FILE_NAME = re.compile(r"files/((?:archive|models|keys|sites)(?:/\w[\w.+=-]*)+)")


def back_up(runtime: Runtime, path: Path) -> int:
    """Holds all that was acknowledged before it began, and stops nothing. Returns the number of files."""
    copied: set[str] = set()
    with runtime.redis_running(), whole_file(path, 0o600) as file, zipfile.ZipFile(file, "w") as backup:
        backup.comment = _FORMAT
        # Redis comes first: what leaves it meanwhile arrives in the files.
        for number, dumped in enumerate(dump_keys(runtime.db)):
            backup.writestr(f"redis/{number}", msgspec.msgpack.encode(dumped))
        for name, data in _files(runtime.blobs, copied):
            backup.writestr(f"files/{name}", data)
        if runtime.admin_key_file.exists():
            backup.write(runtime.admin_key_file, "admin.key")
    return len(copied)


def restore(runtime: Runtime, path: Path) -> int:
    """Into a stopped service with no data. If it fails, the service is left with none."""
    try:
        with zipfile.ZipFile(path) as backup:
            if backup.comment != _FORMAT:
                raise DustcastError(f"{path} is not a backup that this version of dustcast can read")
            if damaged := backup.testzip():
                raise DustcastError(f"{path} is damaged at {damaged}; nothing was restored")
            runtime.make_data_dir()
            with runtime.redis_running():
                return _restore(runtime, backup)
    except zipfile.BadZipFile as error:
        raise DustcastError(f"{path} is not a backup, or is cut short: {error}") from None


def _restore(runtime: Runtime, backup: zipfile.ZipFile) -> int:
    if runtime.stats.workers():
        raise DustcastError("the service is running; stop it before restoring")
    if holds_data(runtime.db) or runtime.blobs.walk(ROOT):
        raise DustcastError("there is data here already; restore into a new --data-dir, and an empty Redis")
    files = {member: found[1] for member in backup.namelist() if (found := _FILE_NAME.fullmatch(member))}
    try:
        drop_keys(runtime.db)
        if runtime.settings.redis_url is None:
            runtime.unarchived_marker.touch()
        for member, name in files.items():
            runtime.blobs.put(name, backup.read(member))
        for member in backup.namelist():
            if member.startswith("redis/"):
                load_keys(runtime.db, msgspec.msgpack.decode(backup.read(member), type=Dumped))
        if "admin.key" in backup.namelist():
            runtime.admin_key_file.touch(mode=0o600)
            runtime.admin_key_file.write_bytes(backup.read("admin.key"))
    except BaseException as error:
        for name in files.values():
            runtime.blobs.delete(name)
        drop_keys(runtime.db)
        if isinstance(error, (msgspec.DecodeError, *REDIS_ERRORS)):
            raise DustcastError(
                f"the backup's keys could not be loaded into this Redis, which may be too old: {error}; "
                "nothing was restored"
            ) from None
        raise
    return len(files)


def _files(blobs: Blobs, copied: set[str]) -> Iterator[tuple[str, bytes]]:
    """Goes round again if a file was merged into another, or an import was committed, while copying."""
    complete = False
    while not complete:
        complete, imports = True, blobs.names(IMPORTS)
        for folder in _FOLDERS:
            for name in blobs.walk(folder):
                if name not in copied:
                    data = blobs.get(name)
                    complete &= data is not None
                    if data is not None:
                        copied.add(name)
                        yield name, data
        complete &= imports == blobs.names(IMPORTS)
