"""The ways in which a request can be turned down. `web/errors.py` gives each its HTTP status."""

from dustcast_models.errors import DustcastError


class RequestError(DustcastError):
    """`details` are further facts for programs, such as the list of rejected readings."""

    def __init__(self, reason: str, *, retry_after: int | None = None, **details: object) -> None:
        super().__init__(reason)
        self.retry_after, self.details = retry_after, details


class Malformed(RequestError):
    """It cannot be parsed."""


class Invalid(RequestError):
    """It can be parsed, but makes no sense."""


class Unsupported(RequestError):
    """It is in an encoding that is not taken."""


class TooLarge(RequestError):
    """It is past a limit on size."""


class TooFrequent(RequestError):
    """It is past a limit on rate."""


class Forbidden(RequestError):
    """The key does not allow it."""


class NotFound(RequestError):
    """It names something that does not exist."""


class Conflict(RequestError):
    """The present state of things does not allow it."""


class Unavailable(RequestError):
    """It may work if it is tried again."""
