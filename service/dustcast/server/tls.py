"""HTTPS from a certificate and a key on disk, which may be renewed while the service runs."""

import logging
import ssl

from dustcast.settings.load import TlsSettings
from dustcast_models.errors import DustcastError

log = logging.getLogger(__name__)


def server_context(files: TlsSettings) -> ssl.SSLContext:
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    try:
        # Without a password, an encrypted key would be asked for on the terminal.
        context.load_cert_chain(files.certificate, files.key, password="")
    except OSError as error:
        cause = "they are not a matching, unencrypted PEM pair" if isinstance(error, ssl.SSLError) else error.strerror
        raise DustcastError(f"tls: cannot use {files.certificate} and {files.key}: {cause}") from None
    return context


def renewing_context(files: TlsSettings) -> ssl.SSLContext:
    """Each connection gets the latest pair that could be loaded."""
    seen, current = _changed_at(files), server_context(files)

    def choose(connection: ssl.SSLSocket | ssl.SSLObject, _name: str | None, _first: object) -> None:
        nonlocal seen, current
        if (changed_at := _changed_at(files)) != seen:
            seen = changed_at
            try:
                current = server_context(files)
                log.info("took up the renewed certificate")
            except DustcastError as error:
                log.error("keeping the old certificate: %s", error)
        connection.context = current

    current.sni_callback = choose
    return current


def _changed_at(files: TlsSettings) -> list[int]:
    try:
        return [path.stat().st_mtime_ns for path in (files.certificate, files.key)]
    except OSError:
        return []
