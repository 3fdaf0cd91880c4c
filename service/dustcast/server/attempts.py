"""Background work that is repeated anyway, so that a failure is logged and stops nothing else."""

import logging
from collections.abc import Callable

from dustcast.store.db import REDIS_ERRORS
from dustcast_models.errors import DustcastError

log = logging.getLogger(__name__)


def attempt(what: str, task: Callable[[], object]) -> bool:
    """Returns whether it succeeded."""
    try:
        task()
    except (*REDIS_ERRORS, OSError, DustcastError) as error:
        log.error("%s failed, and will be tried again: %s", what, error)
    except Exception:
        log.exception("%s failed, and will be tried again", what)
    else:
        return True
    return False
