"""Trained models, and which one serves each step. It needs no Redis, so commands can use it with the service stopped.

A version is an archive of the forecaster's files and then a record, and exists once the record does. A pin has a file
of its own, which training never writes, so no race between processes can undo it.
"""

import io
import re
import secrets
import zipfile
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TypeVar

from pydantic import BaseModel, ValidationError

from dustcast.store.blobs import Blobs
from dustcast.store.damage import keep_copy
from dustcast.store.model_records import Attempt, Version
from dustcast.store.verifying import BAD_ZIP
from dustcast_models.errors import DustcastError
from dustcast_models.forecasters.storage import load_forecaster, save_forecaster
from dustcast_models.modelling.forecaster import Forecaster

_ROOT = "models/v1"
_VERSIONS = f"{_ROOT}/versions"
_FILE = re.compile(r"(v(\d+)-[0-9a-f]+)\.(\w+)")
_REMEMBERED = 50
# However many challengers lose, these many versions that once served are kept to roll back to.
_ROLLBACKS = 3

M = TypeVar("M", bound=BaseModel)


class _Line(BaseModel):
    ids: list[str] = []


@dataclass(frozen=True)
class Selection:
    """`line` has the version that should serve, then those that served before it, latest first.

    `lost` means that it is empty only because its file is damaged.
    """

    line: tuple[str, ...]
    pinned: bool
    lost: bool

    @property
    def current(self) -> str | None:
        return self.line[0] if self.line else None


class Registry:
    def __init__(self, blobs: Blobs) -> None:
        self._blobs = blobs

    def add(self, model: Forecaster, version: Version) -> Version:
        """Gives the version its id. Two that are added at once may share a number, but never an id."""
        number = max((int(found[2]) for found in self._files()), default=0) + 1
        version = version.model_copy(update={"id": f"v{number}-{secrets.token_hex(2)}"})
        packed = io.BytesIO()
        with TemporaryDirectory() as folder, zipfile.ZipFile(packed, "w") as archive:
            save_forecaster(model, Path(folder))
            for path in Path(folder).iterdir():
                archive.write(path, path.name)
        self._blobs.put(f"{_VERSIONS}/{version.id}.zip", packed.getvalue())
        self._write(f"{_VERSIONS}/{version.id}.json", version)
        return version

    def load(self, version_id: str, device: str = "cpu") -> Forecaster:
        packed = self._blobs.get(f"{_VERSIONS}/{version_id}.zip")
        if packed is None:
            raise DustcastError(f"the file of model {version_id} is missing")
        with TemporaryDirectory() as folder:
            try:
                zipfile.ZipFile(io.BytesIO(packed)).extractall(folder)
            except BAD_ZIP as error:
                keep_copy(self._blobs, f"{_VERSIONS}/{version_id}.zip", packed)
                raise DustcastError(f"the file of model {version_id} is damaged ({error})") from None
            return load_forecaster(Path(folder), device)

    def version(self, version_id: str | None) -> Version | None:
        return self._read(f"{_VERSIONS}/{version_id}.json", Version) if version_id else None

    def versions(self) -> list[Version]:
        """Newest first."""
        records = (self.version(found[1]) for found in reversed(self._files()) if found[3] == "json")
        return [version for version in records if version]

    def find(self, name: str) -> Version:
        """By its id, or by its number alone."""
        wanted = f"v{name.removeprefix('v')}"
        found = [version for version in self.versions() if wanted in (version.id, version.id.partition("-")[0])]
        if len(found) != 1:
            cause = "several versions have the number" if found else "there is no version"
            raise DustcastError(f"{cause} {name!r}; `dustcast models` lists their ids")
        return found[0]

    def selection(self, step: int) -> Selection:
        pin, served = (self._read(_step_file(step, name), _Line, if_damaged=_Line()) for name in ("pin", "served"))
        line = tuple(dict.fromkeys(version_id for found in (pin, served) if found for version_id in found.ids))
        return Selection(line, pinned=pin is not None, lost=served is not None and not line)

    def promote(self, version: Version) -> bool:
        """Makes it serve, unless a version is pinned."""
        step = version.recipe.step_minutes
        if not self.selection(step).pinned:
            self._serve(step, version.id)
        return self.selection(step).current == version.id

    def pin(self, version: Version) -> None:
        self._write(_step_file(version.recipe.step_minutes, "pin"), _Line(ids=[version.id]))
        self._serve(version.recipe.step_minutes, version.id)

    def unpin(self, step: int) -> None:
        """The version goes on serving until another is promoted."""
        if current := self.selection(step).current:
            self._serve(step, current)
        self._blobs.delete(_step_file(step, "pin"))

    def roll_back(self, step: int) -> Version:
        """To the version that served before the current one."""
        selection = self.selection(step)
        if selection.pinned:
            raise DustcastError(f"{selection.current} is pinned; unpin it first, or pin another version")
        earlier = [version for each in selection.line[1:] if not self.fault(each) and (version := self.version(each))]
        if not earlier:
            raise DustcastError(f"no sound version served the {step}-minute step before this one")
        self._write(_step_file(step, "served"), _Line(ids=[version.id for version in earlier]))
        return earlier[0]

    def prune(self, step: int, keep: int) -> None:
        """Keeps the newest `keep` of the step, the one that serves and the few before it."""
        if self.selection(step).lost:
            return
        older = [version.id for version in self.versions() if version.recipe.step_minutes == step][keep:]
        unwanted = set(older) - set(self.selection(step).line[: 1 + _ROLLBACKS])
        files = self._files()
        recorded = {found[1] for found in files if found[3] == "json"}
        # An archive with no record is from a killed run, unless it is so new that its record is on the way.
        unwanted |= {found[1] for found in files if int(found[2]) + keep < int(files[-1][2])} - recorded
        for version_id in unwanted:
            for ending in ("json", "zip", "fault"):
                self._blobs.delete(f"{_VERSIONS}/{version_id}.{ending}")

    def fault(self, version_id: str) -> str | None:
        """Why a worker could not load it, when one last tried."""
        text = self._blobs.get(f"{_VERSIONS}/{version_id}.fault")
        return None if text is None else text.decode(errors="replace")

    def note_fault(self, version_id: str, fault: str | None) -> None:
        if fault:
            self._blobs.put(f"{_VERSIONS}/{version_id}.fault", fault.encode())
        else:
            self._blobs.delete(f"{_VERSIONS}/{version_id}.fault")

    def attempt(self, step: int) -> Attempt | None:
        return self._read(_step_file(step, "attempt"), Attempt)

    def note_attempt(self, step: int, attempt: Attempt | None) -> None:
        if attempt:
            self._write(_step_file(step, "attempt"), attempt)
        else:
            self._blobs.delete(_step_file(step, "attempt"))

    def _serve(self, step: int, version_id: str) -> None:
        line = dict.fromkeys([version_id, *self.selection(step).line])
        self._write(_step_file(step, "served"), _Line(ids=list(line)[:_REMEMBERED]))

    def _files(self) -> list[re.Match[str]]:
        return sorted(filter(None, map(_FILE.fullmatch, self._blobs.names(_VERSIONS))), key=lambda found: int(found[2]))

    def _read(self, name: str, kind: type[M], if_damaged: M | None = None) -> M | None:
        stored = self._blobs.get(name)
        try:
            return None if stored is None else kind.model_validate_json(stored)
        except ValidationError:
            keep_copy(self._blobs, name, stored or b"")
            return if_damaged

    def _write(self, name: str, record: BaseModel) -> None:
        self._blobs.put(name, record.model_dump_json(indent=1).encode())


def _step_file(step: int, name: str) -> str:
    return f"{_ROOT}/step-{step}/{name}.json"
