"""The admin key of a running service."""

import logging

from pydantic import SecretStr

from dustcast.operations.runtime import Runtime
from dustcast.settings.load import check_admin_key
from dustcast.store.keys import ensure_admin_key
from dustcast_models.errors import DustcastError

log = logging.getLogger(__name__)


def usable_admin_key(runtime: Runtime) -> str:
    """The configured one, or else that of the key file, which is made if it is missing."""
    file = runtime.admin_key_file
    if not runtime.settings.admin_key and not file.exists() and ensure_admin_key(file):
        log.info("made a new admin key")
    try:
        return check_admin_key(SecretStr(runtime.admin_key() or "")).get_secret_value()
    except ValueError as error:
        raise DustcastError(f"the admin key in {file} cannot be used: {error}") from None
