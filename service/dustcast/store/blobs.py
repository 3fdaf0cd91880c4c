"""Whole files in a folder or in S3-compatible storage. A file appears complete or not at all."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

import pyarrow as pa
from pyarrow import fs

from dustcast.store.leases import require_leases
from dustcast_models.errors import DustcastError

if TYPE_CHECKING:
    from dustcast.store.archive import Archive

# The one folder that people may remove.
DAMAGED = "damaged"

_READ_ATTEMPTS = 5


class Blobs:
    """Names are relative, with / between their parts, and never hold a user's text. Failures raise OSError."""

    def __init__(self, location: Path | str) -> None:
        self.filesystem: fs.FileSystem
        if isinstance(location, Path) or "://" not in location:
            self.filesystem, self._root = fs.LocalFileSystem(), str(Path(location).resolve())
        else:
            try:
                self.filesystem, self._root = fs.FileSystem.from_uri(location)
            except pa.ArrowException:
                raise DustcastError("storage_url must be a folder, or look like s3://bucket/prefix") from None
        self.local = isinstance(self.filesystem, fs.LocalFileSystem)
        self.archives: dict[str, Archive] = {}
        self._folders_seen: frozenset[str] = frozenset()

    def path(self, name: str) -> str:
        return f"{self._root}/{name}".rstrip("/")

    def put(self, name: str, data: bytes | pa.Buffer) -> None:
        """Returns once the file is durable."""
        require_leases()
        if self.local:
            self.require_folders(name)
            _write_durably(Path(self.path(name)), data)
            self.require_folders(name)
        else:
            with self.filesystem.open_output_stream(self.path(name), compression=None) as stream:
                stream.write(data)

    def get(self, name: str) -> bytes | None:
        try:
            return Path(self.path(name)).read_bytes() if self.local else self._download(self.path(name))
        except FileNotFoundError:
            return None
        finally:
            self.require_folders(name)

    def tail(self, name: str, length: int) -> bytes:
        """The last bytes of a file that is never replaced. Raises FileNotFoundError if there is none."""
        with self.filesystem.open_input_file(self.path(name)) as file:
            start = max(file.size() - length, 0)
            return bytes(file.read_at(file.size() - start, start))

    def make_root(self) -> None:
        if self.local:
            Path(self._root).mkdir(parents=True, exist_ok=True)

    def require_root(self) -> None:
        """For a process that starts after the service has, and so has seen nothing yet."""
        if self.local and not Path(self._root).is_dir():
            raise DustcastError(f"the folder {self._root} has gone; put it back")

    def require_folders(self, name: str = "") -> None:
        """A folder that has been seen and is gone was moved or unmounted. It must not pass for empty, or be made anew.

        This looks at the root and at the top folder of `name`, or without one at all that have been seen.
        """
        top = name.partition("/")[0]
        for folder in {"", *([top] if name else self._folders_seen)} - {DAMAGED} if self.local else ():
            if os.path.isdir(self.path(folder)):  # noqa: PTH112
                self._folders_seen |= {folder}
            elif folder in self._folders_seen:
                raise OSError(f"the folder {self.path(folder)} has gone; put it back")

    def _download(self, path: str) -> bytes:
        """Arrow asks for the length and then for that many bytes, so an object may be replaced in between."""
        for _ in range(_READ_ATTEMPTS):
            with self.filesystem.open_input_stream(path, compression=None) as stream:
                version = stream.metadata()
                try:
                    data = bytes(stream.read())
                except OSError:
                    if self._version(path) == version:
                        raise
                    continue
            if self._version(path) == version:
                return data
        raise OSError(f"{path} keeps changing while it is read")

    def _version(self, path: str) -> object:
        with self.filesystem.open_input_stream(path, compression=None) as stream:
            return stream.metadata()

    def names(self, folder: str) -> list[str]:
        """What is directly in a folder, sorted, without the folder's part."""
        self.require_folders(folder)
        if self.local:
            # Arrow would also stat each file, which fails if compaction has just removed it.
            try:
                found = os.listdir(self.path(folder))  # noqa: PTH208
            except FileNotFoundError:
                return []
        else:
            selector = fs.FileSelector(self.path(folder), allow_not_found=True)
            found = [entry.base_name for entry in self.filesystem.get_file_info(selector)]
        return sorted(name for name in found if not name.startswith("."))

    def walk(self, folder: str) -> list[str]:
        """The full name of every file in a folder or below it, sorted."""
        self.require_folders(folder)
        if self.local:
            paths = [f"{parent}/{name}" for parent, _, names in os.walk(self.path(folder)) for name in names]
        else:
            selector = fs.FileSelector(self.path(folder), allow_not_found=True, recursive=True)
            paths = [entry.path for entry in self.filesystem.get_file_info(selector) if entry.is_file]
        names = (path.removeprefix(f"{self._root}/") for path in paths)
        return sorted(name for name in names if "/." not in name)

    def drop_unfinished(self, folder: str, before: float) -> None:
        """Removes what writers that were killed have left behind."""
        if self.local:
            for partial in Path(self.path(folder)).glob(".*.partial"):
                with suppress(FileNotFoundError):
                    if partial.stat().st_mtime < before:
                        partial.unlink()

    def delete(self, name: str) -> None:
        require_leases()
        with suppress(FileNotFoundError):
            self.filesystem.delete_file(self.path(name))


@contextmanager
def whole_file(path: Path, mode: int = 0o666, *, replace: bool = True) -> Iterator[BinaryIO]:
    """What is written takes the path only once it is complete and durable. Without `replace`, the path must be free."""
    partial = path.with_name(f".{secrets.token_hex(8)}.partial")
    partial.touch(mode)
    try:
        with partial.open("r+b") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        (os.replace if replace else os.link)(partial, path)
    finally:
        partial.unlink(missing_ok=True)
    _sync_entry(path)


def move_durably(path: Path, to: Path) -> None:
    path.replace(to)
    _sync_entry(to)


def _write_durably(path: Path, data: bytes | pa.Buffer) -> None:
    for folder in [folder for folder in reversed(path.parents) if not folder.exists()]:
        folder.mkdir(exist_ok=True)
        _sync_entry(folder)
    with whole_file(path) as file:
        file.write(data)


def _sync_entry(path: Path) -> None:
    folder = os.open(path.parent, os.O_RDONLY)
    try:
        os.fsync(folder)
    finally:
        os.close(folder)
