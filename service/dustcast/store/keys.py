"""API keys. Only a key's hash is kept, as the name of a file that says what the key may do."""

import hashlib
import hmac
import os
import secrets
import time
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ValidationError

from dustcast.core.errors import Forbidden
from dustcast.store.blobs import Blobs, whole_file
from dustcast.store.damage import set_aside
from dustcast_models.errors import DustcastError

Role = Literal["gateway", "read", "operator", "truck", "tracker", "admin"]
_FOLDER = "keys/v1"

# How long a process trusts what it last read about a key.
CACHE_SECONDS = 0.5


class Access(BaseModel, frozen=True):
    """`sites` limits a gateway key; None means any site. `truck` is the one that a truck's key is for."""

    id: str
    name: str
    role: Role
    sites: frozenset[str] | None = None
    truck: str | None = None
    link: bool = False
    created_at: float = 0

    def may(self, role: Role) -> bool:
        return self.role in (role, "admin") or (self.role == "operator" and role in ("read", "truck"))

    def check_truck(self, truck: str | None) -> None:
        if self.role == "truck" and truck != self.truck:
            raise Forbidden(f"this key works only the route of {self.truck}")

    def limited_to(self, asked: str | None) -> str | None:
        """The truck to list things of: the one asked for, or with a truck's key that truck."""
        if asked is not None:
            self.check_truck(asked)
        return asked or self.truck


def digest_of(key: str) -> str:
    # Keys are long and random, so a slow password hash would add nothing.
    return hashlib.sha256(key.encode(errors="replace")).hexdigest()


def is_key_file(name: str) -> bool:
    return name.startswith(f"{_FOLDER}/") and name.endswith(".json")


def new_key() -> str:
    return f"dc_{secrets.token_urlsafe(32)}"


def _link_key(seed: str, salt: bytes) -> str:
    # Letters and digits alone, so that no chat app takes the link to end early.
    return hmac.digest(seed.encode(), salt, "sha256").hex()[:40]


def _file_of(digest: str) -> str:
    return f"{_FOLDER}/{digest}.json"


def _salt_file(truck: str, holder: str) -> str:
    return f"{_FOLDER}/{digest_of(repr((truck, holder)))}.salt"


def ensure_admin_key(path: Path) -> bool:
    """Makes the key file, readable by its owner alone. Returns whether it is new."""
    try:
        with whole_file(path, 0o600, replace=False) as file:
            file.write(f"{new_key()}\n".encode())
    except FileExistsError:
        return False
    return True


class Keys:
    def __init__(self, blobs: Blobs, admin_key: str | None, *, on_own_disk: bool) -> None:
        self._blobs, self._on_own_disk = blobs, on_own_disk
        self.set_admin(admin_key)
        self._admin = Access(id="admin", name="admin", role="admin")
        self._recent: dict[str, tuple[float, Access]] = {}

    def set_admin(self, key: str | None) -> None:
        self._admin_digest = digest_of(key) if key else ""

    def remembered(self, digest: str) -> Access | None:
        """An answer that an event loop need not wait for, if there is one."""
        if hmac.compare_digest(digest, self._admin_digest):
            return self._admin
        until, access = self._recent.get(digest, (0, None))
        if access is None or (now := time.monotonic()) < until:
            return access
        # A key's file never changes. Most gateways' posts come here, and a thread would cost more than all the rest.
        if self._on_own_disk and os.access(self._blobs.path(_file_of(digest)), os.R_OK):
            self._recent[digest] = (now + CACHE_SECONDS, access)
            return access
        return None

    def check(self, digest: str) -> Access | None:
        if access := self.remembered(digest):
            return access
        began = time.monotonic()
        if access := self._load(_file_of(digest)):
            self._recent[digest] = (began + CACHE_SECONDS, access)
        return access

    def create(
        self, name: str, role: Role, sites: frozenset[str] | None, now: float, truck: str | None = None
    ) -> tuple[str, Access]:
        key = new_key()
        return key, self._save(key, name=name, role=role, sites=sites, truck=truck, created_at=now)

    def create_link(self, truck: str, holder: str, seed: str, now: float) -> str:
        """A truck's key that can be given out again. It is made from a stored salt and a secret that is not stored."""
        salt = secrets.token_bytes(32)
        self._save(key := _link_key(seed, salt), name=truck, role="truck", truck=truck, link=True, created_at=now)
        self._blobs.put(_salt_file(truck, holder), salt)
        return key

    def link(self, truck: str, holder: str, seed: str) -> str | None:
        """The latest that was made for that holder from that secret, unless it has been revoked."""
        key = _link_key(seed, self._blobs.get(_salt_file(truck, holder)) or b"")
        return key if self.check(digest_of(key)) else None

    def all(self) -> list[Access]:
        found = map(self._load, self._files())
        return sorted((access for access in found if access), key=lambda access: access.created_at)

    def revoke(self, *key_ids: str) -> None:
        """Returns once no process can still accept the key. A note stays, so that a restore does not bring it back."""
        files = [name for name in self._files() if name.removeprefix(f"{_FOLDER}/")[:12] in key_ids]
        if key_ids and not files:
            raise DustcastError("no key has that id; `dustcast keys list` shows them")
        for name in files:
            self._blobs.put(f"{name}.revoked", b"")
            self._blobs.delete(name)
        time.sleep(CACHE_SECONDS)

    def is_revoked(self, key_file: str) -> bool:
        return self._blobs.get(f"{key_file}.revoked") is not None

    def _save(self, key: str, **fields: Any) -> Access:
        access = Access(id=digest_of(key)[:12], **fields)
        self._blobs.put(_file_of(digest_of(key)), access.model_dump_json().encode())
        return access

    def _files(self) -> list[str]:
        return list(filter(is_key_file, self._blobs.walk(_FOLDER)))

    def _load(self, name: str) -> Access | None:
        if (stored := self._blobs.get(name)) is None:
            return None
        try:
            return Access.model_validate_json(stored)
        except ValidationError:
            set_aside(self._blobs, name, stored, "it does not say what the key may do")
            return None
