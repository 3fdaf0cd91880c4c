"""What every request to an outside service shares. Addresses can hold keys, so nothing here ever quotes one."""

import logging
import os
import socket
import ssl
from collections.abc import Mapping
from datetime import UTC
from email.utils import parsedate_to_datetime

import httpx

from dustcast_models.errors import DustcastError

_PROXY_VARIABLES = ("http_proxy", "https_proxy", "all_proxy", "no_proxy")

# Below WARNING these log addresses.
for _name in ("httpx", "httpcore.connection", "httpcore.http11", "httpcore.proxy"):
    logging.getLogger(_name).addFilter(lambda record: record.levelno >= logging.WARNING)


def open_client(headers: Mapping[str, str]) -> httpx.AsyncClient:
    """It has no timeout. Set one deadline for a whole exchange: a server that drips bytes never meets one a read."""
    try:
        return httpx.AsyncClient(
            headers=headers,
            timeout=None,
            limits=httpx.Limits(max_connections=None, max_keepalive_connections=64),
            # HTTPS_PROXY and its kin are followed, but no proxy can reach this machine's own servers.
            mounts={"all://127.0.0.1": None, "all://localhost": None, "all://[::1]": None},
        )
    except OSError as error:
        cause = "it holds no certificate" if isinstance(error, ssl.SSLError) else error.strerror
        raise DustcastError(f"no request can be sent with this SSL_CERT_FILE: {cause}") from None
    except (ImportError, ValueError, httpx.InvalidURL):
        proxies = {name: value for name, value in os.environ.items() if name.lower() in _PROXY_VARIABLES and value}
        names = [name for name, value in proxies.items() if value.lower().startswith("socks")] or list(proxies)
        raise DustcastError(
            f"no request can be sent with this {' or '.join(names)}: a proxy must look like http://host:port"
        ) from None


def seconds_until(header: str, now: float) -> float | None:
    """Reads a header such as Retry-After or Expires, which holds seconds or a date."""
    try:
        if header.strip().isdigit():
            return float(header)
        moment = parsedate_to_datetime(header)
        return max(moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() - now, 0)
    except (ValueError, OverflowError):
        return None


def name_cause(error: BaseException, other: str) -> str:
    """Words of our own, since the library's may quote the address or the reply. `other` is what to call the server."""
    cause: BaseException | None = error
    while cause is not None:
        if isinstance(cause, ssl.SSLCertVerificationError):
            return f"the {other}'s certificate is not trusted"
        if isinstance(cause, ssl.SSLError):
            return f"the {other} does not speak TLS as expected"
        if isinstance(cause, socket.gaierror):
            return "the host name was not found"
        cause = cause.__cause__ or cause.__context__
    if isinstance(error, httpx.ConnectError):
        return "could not connect"
    return f"the exchange broke off ({type(error).__name__})"
