"""The edits of sites, as one file that every process reads."""

from pydantic import ValidationError

from dustcast.settings.edits import Edits, SiteEdit
from dustcast.store.blobs import Blobs
from dustcast_models.errors import DustcastError

FILE = "sites/v1/edits.json"


class SiteEditStore:
    def __init__(self, blobs: Blobs) -> None:
        self._blobs = blobs
        self._parsed: tuple[bytes | None, Edits] = None, Edits()

    def current(self) -> Edits:
        """The same object for as long as the file is unchanged, so it is not to be altered."""
        if (stored := self._blobs.get(FILE)) != self._parsed[0]:
            try:
                self._parsed = stored, Edits.model_validate_json(stored) if stored else Edits()
            except ValidationError:
                raise DustcastError(f"the stored file {FILE} is damaged, or from a later version of dustcast") from None
        return self._parsed[1]

    def load(self) -> Edits:
        """A copy, to be changed and saved."""
        return self.current().model_copy(deep=True)

    def save(self, edits: Edits) -> None:
        """The caller holds the lease on site edits."""
        edits.revision += 1
        edits.sites = {site: edit for site, edit in edits.sites.items() if edit != SiteEdit()}
        self._blobs.put(FILE, edits.model_dump_json(by_alias=True).encode())
