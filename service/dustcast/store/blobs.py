"""Whole files in a folder or in S3-compatible storage. A file appears complete or not at all."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

import pyarrow as pa
from pyarrow import fs

from dustcast_models.errors import DustcastError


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

    def path(self, name: str) -> str:
        return f"{self._root}/{name}"

    def put(self, name: str, data: bytes | pa.Buffer) -> None:
        """Returns once the file is durable."""
        if isinstance(self.filesystem, fs.LocalFileSystem):
            _write_durably(Path(self.path(name)), data)
        else:
            with self.filesystem.open_output_stream(self.path(name), compression=None) as stream:
                stream.write(data)

    def get(self, name: str) -> bytes | None:
        try:
            with self.filesystem.open_input_stream(self.path(name), compression=None) as stream:
                return bytes(stream.read())
        except FileNotFoundError:
            return None

    def names(self, folder: str) -> list[str]:
        """What is directly in a folder, sorted, without the folder's part."""
        if isinstance(self.filesystem, fs.LocalFileSystem):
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
        if isinstance(self.filesystem, fs.LocalFileSystem):
            paths = [f"{parent}/{name}" for parent, _, names in os.walk(self.path(folder)) for name in names]
        else:
            selector = fs.FileSelector(self.path(folder), allow_not_found=True, recursive=True)
            paths = [entry.path for entry in self.filesystem.get_file_info(selector) if entry.is_file]
        names = (path.removeprefix(f"{self._root}/") for path in paths)
        return sorted(name for name in names if "/." not in name)

    def drop_unfinished(self, folder: str, before: float) -> None:
        """Removes what writers that were killed have left behind."""
        if isinstance(self.filesystem, fs.LocalFileSystem):
            for partial in Path(self.path(folder)).glob(".*.partial"):
                with suppress(FileNotFoundError):
                    if partial.stat().st_mtime < before:
                        partial.unlink()

    def delete(self, name: str) -> None:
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
