"""API keys. Only a key's hash is kept, as the name of a file that says what the key may do."""

import hashlib
import hmac
import secrets
import time
from pathlib import Path
from typing import Literal

from pydantic import BaseModel

from dustcast.store.blobs import Blobs, whole_file
from dustcast_models.errors import DustcastError

Role = Literal["gateway", "read", "operator", "admin"]
_FOLDER = "keys/v1"

# How long a process trusts what it last read about a key.
CACHE_SECONDS = 0.5


class Access(BaseModel, frozen=True):
    """`sites` limits a gateway key; None means any site."""

    id: str
    name: str
    role: Role
    sites: frozenset[str] | None = None
    created_at: float = 0

    def may(self, role: Role) -> bool:
        return self.role in (role, "admin") or (self.role, role) == ("operator", "read")


def digest_of(key: str) -> str:
    # Keys are long and random, so a slow password hash would add nothing.
    return hashlib.sha256(key.encode(errors="replace")).hexdigest()


def new_key() -> str:
    return f"dc_{secrets.token_urlsafe(32)}"


def ensure_admin_key(path: Path) -> bool:
    """Makes the key file, readable by its owner alone. Returns whether it is new."""
    try:
        with whole_file(path, 0o600, replace=False) as file:
            file.write(f"{new_key()}\n".encode())
    except FileExistsError:
        return False
    return True


class Keys:
    def __init__(self, blobs: Blobs, admin_key: str | None) -> None:
        self._blobs = blobs
        self.set_admin(admin_key)
        self._admin = Access(id="admin", name="admin", role="admin")
        self._recent: dict[str, tuple[float, Access]] = {}

    def set_admin(self, key: str | None) -> None:
        self._admin_digest = digest_of(key) if key else ""

    def remembered(self, digest: str) -> Access | None:
        """An answer that needs no I/O, if there is one."""
        if hmac.compare_digest(digest, self._admin_digest):
            return self._admin
        until, access = self._recent.get(digest, (0, None))
        return access if time.monotonic() < until else None

    def check(self, digest: str) -> Access | None:
        if access := self.remembered(digest):
            return access
        began = time.monotonic()
        if access := self._load(f"{digest}.json"):
            self._recent[digest] = (began + CACHE_SECONDS, access)
        return access

    def create(self, name: str, role: Role, sites: frozenset[str] | None, now: float) -> tuple[str, Access]:
        key = new_key()
        access = Access(id=digest_of(key)[:12], name=name, role=role, sites=sites, created_at=now)
        self._blobs.put(f"{_FOLDER}/{digest_of(key)}.json", access.model_dump_json().encode())
        return key, access

    def all(self) -> list[Access]:
        found = (self._load(name) for name in self._blobs.names(_FOLDER))
        return sorted((access for access in found if access), key=lambda access: access.created_at)

    def revoke(self, key_id: str) -> None:
        """Returns once no process can still accept the key."""
        files = [name for name in self._blobs.names(_FOLDER) if name[:12] == key_id]
        if not files:
            raise DustcastError("no key has that id; `dustcast keys list` shows them")
        self._blobs.delete(f"{_FOLDER}/{files[0]}")
        time.sleep(CACHE_SECONDS)

    def _load(self, name: str) -> Access | None:
        stored = self._blobs.get(f"{_FOLDER}/{name}")
        return Access.model_validate_json(stored) if stored else None
