"""Logging for the long-running processes."""

import logging


class _QuietRepeats(logging.Filter):
    """An outage fails every request and every task in the same way; once in half a minute is enough to say so."""

    def __init__(self) -> None:
        super().__init__()
        self._period, self._said = 0.0, set[str]()

    def filter(self, record: logging.LogRecord) -> bool:
        if record.created // 30 != self._period:
            self._period, self._said = record.created // 30, set()
        repeated = record.levelno >= logging.WARNING and record.getMessage() in self._said
        self._said.add(record.getMessage())
        return not repeated


def start_logging() -> None:
    handler = logging.StreamHandler()
    handler.addFilter(_QuietRepeats())
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(levelname)s %(message)s", handlers=[handler])
    # httpx would log webhook addresses, which can hold tokens.
    for chatty in ("httpx", "httpcore", "uvicorn"):
        logging.getLogger(chatty).setLevel(logging.WARNING)
    logging.getLogger("apscheduler").setLevel(logging.ERROR)
