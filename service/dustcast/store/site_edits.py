"""The edits of sites, as one file that every process reads. It has a spare copy, since nothing could rebuild it."""

from pydantic import ValidationError

from dustcast.settings.edits import Edits, SiteEdit
from dustcast.store.announcements import Announcements, Watched
from dustcast.store.blobs import Blobs
from dustcast.store.damage import keep_copy
from dustcast_models.errors import DustcastError

FILE, SPARE = "sites/v1/edits.json", "sites/v1/edits.spare.json"
LEASE = "the edits of sites"


class SiteEditStore:
    def __init__(self, blobs: Blobs, announcements: Announcements) -> None:
        self._blobs, self._announcements = blobs, announcements
        self._parsed: tuple[bytes | None, Edits] = None, Edits()
        self._watched = Watched(announcements, "edits", self._read, seconds=60)

    def current(self) -> Edits:
        """The same object for as long as the file is unchanged, so it is not to be altered."""
        return self._read() if self._blobs.local else self._watched()

    def load(self) -> Edits:
        """A copy, to be changed and saved."""
        return self._read().model_copy(deep=True)

    def save(self, edits: Edits) -> None:
        """The caller holds the lease on site edits."""
        edits.revision += 1
        edits.sites = {site: edit for site, edit in edits.sites.items() if edit != SiteEdit()}
        stored = edits.model_dump_json(by_alias=True).encode()
        self._blobs.put(FILE, stored)
        self._announcements.announce("edits")
        self._blobs.put(SPARE, stored)

    def mend(self) -> None:
        """Makes each of the two files from the other, if need be. The caller holds the lease on site edits."""
        self._read()
        for name in (FILE, SPARE):
            if (sound := self._parsed[0]) and self._blobs.get(name) != sound:
                self._blobs.put(name, sound)

    def _read(self) -> Edits:
        # Edits that have been seen, or a file that is damaged, must not pass for none.
        expected, known = self._parsed[0] is not None, self._parsed
        for name in (FILE, SPARE):
            if (stored := self._blobs.get(name)) is None:
                continue
            try:
                self._parsed = known = known if stored == known[0] else (stored, Edits.model_validate_json(stored))
            except ValidationError:
                expected = True
                keep_copy(self._blobs, name, stored)
            else:
                return known[1]
        if expected:
            raise DustcastError(
                f"the stored file {FILE} is damaged, missing or from a later version of dustcast; "
                "take it from a backup, or run `dustcast check` to do without the edits"
            )
        return known[1]
