"""The settings in force, which follow edits of the configuration file and of sites."""

import logging
import threading
from collections.abc import Callable
from functools import cached_property
from pathlib import Path

from dustcast.settings.edits import Edits
from dustcast.settings.load import Settings, read_table, settings_of
from dustcast.settings.tables import Table
from dustcast_models.errors import DustcastError

log = logging.getLogger(__name__)

# A change to any other setting needs a restart.
_RELOADED = (
    *("admin_key", "public_url", "banner", "map"),
    *("defaults", "sites", "webhooks", "fleet", "model", "weather", "retention"),
)


class CurrentSettings:
    """`configured` is the file and the variables alone; `settings` has the edits of sites laid over that."""

    def __init__(self, settings: Settings, config: Path | None, read_edits: Callable[[], Edits]) -> None:
        self.settings = self.configured = settings
        self.config, self._read_edits = config and config.absolute(), read_edits
        self._config_text, self._edits, self._reloading = _text_of(config), Edits(), threading.Lock()
        self._config_error: str | None = None
        self._edits_error: str | None = None

    def __call__(self) -> Settings:
        return self.settings

    @cached_property
    def table(self) -> Table:
        """What is in force of the file. It is replaced, and never changed."""
        return read_table(self.config, self._config_text)

    def resume(self, table: Table) -> None:
        """For settings that came from another process's `table`. The next reload reads the file afresh."""
        self.table, self._config_text = table, None

    @property
    def revision(self) -> int:
        """Of the edits that are in force."""
        return self._edits.revision

    @property
    def error(self) -> str | None:
        """Why the latest edit was refused."""
        return self._config_error or self._edits_error

    def reload(self) -> None:
        """Takes up edits of the configuration file and of sites. A bad one leaves the old settings in force."""
        with self._reloading:
            if self._reread_config() | self._reread_edits():
                self.settings = self._edits.over(self.configured)

    def _reread_config(self) -> bool:
        text = _text_of(self.config)
        if text == self._config_text:
            return False
        earlier, self._config_text = self.table, text
        try:
            if not text:
                raise DustcastError(f"{self.config} is empty or unreadable")
            table = read_table(self.config, text)
            edited = None if table == earlier else settings_of(table, self.config)
        except DustcastError as error:
            self._config_error = str(error)
            log.error("keeping the old settings: %s", error)
            return False
        self._config_error = None
        if edited is None:
            return False
        self.configured = self.configured.model_copy(update={name: getattr(edited, name) for name in _RELOADED})
        fixed = {name: value for name, value in earlier.items() if name not in _RELOADED}
        self.table = fixed | {name: value for name, value in table.items() if name in _RELOADED}
        log.info("reloaded %s", self.config)
        if waiting := [name for name in Settings.model_fields if table.get(name) != self.table.get(name)]:
            log.warning("a change to %s takes effect only after a restart", ", ".join(waiting))
        return True

    def _reread_edits(self) -> bool:
        try:
            earlier, self._edits, self._edits_error = self._edits, self._read_edits(), None
        except (OSError, DustcastError) as error:
            self._edits_error = f"cannot read the edits of sites: {error}"
            log.error("%s", self._edits_error)
            return False
        return self._edits is not earlier and self._edits != earlier


def _text_of(path: Path | None) -> bytes | None:
    try:
        return path.read_bytes() if path else None
    except OSError:
        return None
