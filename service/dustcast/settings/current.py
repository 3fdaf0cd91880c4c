"""The settings in force, which follow edits of the configuration file and of sites."""

import logging
import threading
from collections.abc import Callable
from pathlib import Path

from dustcast.settings.edits import Edits
from dustcast.settings.load import Settings, load_settings
from dustcast_models.errors import DustcastError

log = logging.getLogger(__name__)

# A change to any other setting needs a restart.
_RELOADED = ("defaults", "sites", "webhooks", "fleet", "model", "weather", "retention", "banner")
_AT_RESTART = ("limits", "mqtt", "hj212", "tls", "device", "storage_url", "redis_min_replicas")


class CurrentSettings:
    """`configured` is the file and the variables alone; `settings` has the edits of sites laid over that."""

    def __init__(self, settings: Settings, config: Path | None, read_edits: Callable[[], Edits]) -> None:
        self.settings = self.configured = settings
        self.config, self._read_edits = config, read_edits
        self._config_text, self._edits, self._reloading = _text_of(config), Edits(), threading.Lock()
        self._config_error: str | None = None
        self._edits_error: str | None = None

    def __call__(self) -> Settings:
        return self.settings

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
        self._config_text = text
        try:
            if not text:
                raise DustcastError(f"{self.config} is empty or unreadable")
            edited = load_settings(self.config)
        except DustcastError as error:
            self._config_error = str(error)
            log.error("keeping the old settings: %s", error)
            return False
        self._config_error = None
        self.configured = self.configured.model_copy(update={name: getattr(edited, name) for name in _RELOADED})
        log.info("reloaded %s", self.config)
        if waiting := [name for name in _AT_RESTART if getattr(edited, name) != getattr(self.configured, name)]:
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
