"""The TCP listener, and the limits on its connections."""

import asyncio
import logging
import socket
from collections import defaultdict
from contextlib import suppress

from dustcast.readings.hj212 import meters
from dustcast.readings.hj212.session import Reception, Session
from dustcast.settings.hj212 import Hj212Settings
from dustcast_models.errors import DustcastError

log = logging.getLogger(__name__)

# A backlog waits at the monitor, and not in this process's memory.
_READ_BYTES = 16_384
# Records take several kB each while they are being stored, so connections take turns.
_AT_ONCE = 128
_MOST_GARBAGE_BYTES = 2**18
# A modem that loses its link leaves its old connections open here.
_CONNECTIONS_A_MONITOR = 4

_Connection = asyncio.Task[None]


def bind(settings: Hj212Settings, service_host: str) -> socket.socket:
    host = settings.host or service_host
    try:
        family = socket.getaddrinfo(host, settings.port)[0][0]
        listening = socket.create_server((host, settings.port), family=family)
    except OSError as error:
        raise DustcastError(f"cannot listen for HJ 212 on {host}:{settings.port}: {error.strerror}") from None
    listening.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, _READ_BYTES)
    return listening


class Listener:
    """Belongs to one event loop."""

    def __init__(self, settings: Hj212Settings, listening: socket.socket, reception: Reception) -> None:
        self._settings, self._listening, self._reception = settings, listening, reception
        self._turns = asyncio.Semaphore(_AT_ONCE)
        self._open: set[_Connection] = set()
        # Both are dictionaries for their order, oldest first.
        self._strangers: dict[_Connection, None] = {}
        self._of_monitor: dict[str, dict[_Connection, None]] = defaultdict(dict)

    async def run(self) -> None:
        """Until it is cancelled. Monitors send again what was not acknowledged by then."""
        server = await asyncio.start_server(self._accept, sock=self._listening.dup(), limit=_READ_BYTES, backlog=4096)
        meters.CONNECTION_LIMIT.set(self._settings.connections)
        log.info("listening for HJ 212 on %s:%d", *self._listening.getsockname()[:2])
        try:
            await asyncio.Future()
        finally:
            server.close()
            meters.CONNECTION_LIMIT.set(0)
            for connection in self._open:
                connection.cancel()
            await asyncio.gather(*self._open, return_exceptions=True)

    def _accept(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        if len(self._open) >= self._settings.connections:
            if not self._strangers:
                meters.CLOSED["full"].inc()
                writer.transport.abort()
                return
            self._close(next(iter(self._strangers)), "full")
        session = Session(self._reception, str((writer.get_extra_info("peername") or [""])[0]))
        connection = asyncio.create_task(self._converse(session, reader, writer))
        self._open.add(connection)
        self._strangers[connection] = None
        meters.CONNECTIONS.inc()

        def ended(_connection: _Connection) -> None:
            writer.transport.abort()
            meters.CONNECTIONS.dec()
            self._forget(connection)
            for device in session.monitors:
                self._of_monitor[device].pop(connection, None)

        connection.add_done_callback(ended)

    async def _converse(self, session: Session, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        loop, idle_seconds, garbage = asyncio.get_running_loop(), self._settings.idle_minutes * 60, 0
        try:
            async with asyncio.timeout(idle_seconds) as deadline:
                while received := await reader.read(_READ_BYTES):
                    before = session.accepted
                    async with self._turns:
                        answers = await session.receive(received)
                    if session.accepted > before:
                        garbage = 0
                        deadline.reschedule(loop.time() + idle_seconds)
                        self._recognise(session)
                    elif (garbage := garbage + len(received)) > _MOST_GARBAGE_BYTES:
                        meters.CLOSED["garbage"].inc()
                        return
                    # A monitor may hang up without waiting for answers, with more of its records still to be read.
                    if answers and not writer.is_closing():
                        with suppress(OSError):
                            writer.write(answers)
                            await writer.drain()
                    # Reading what is already buffered would never let another connection in.
                    await asyncio.sleep(0)
                writer.close()
                await writer.wait_closed()
        except TimeoutError:
            meters.CLOSED["idle"].inc()
        except OSError:
            pass
        except Exception:
            meters.CLOSED["error"].inc()
            log.exception("an HJ 212 connection failed")

    def _recognise(self, session: Session) -> None:
        connection = asyncio.current_task()
        assert connection is not None
        self._strangers.pop(connection, None)
        for device in session.monitors:
            own = self._of_monitor[device]
            own[connection] = None
            if len(own) > _CONNECTIONS_A_MONITOR:
                oldest = next(iter(own))
                del own[oldest]
                self._close(oldest, "superseded")

    def _close(self, connection: _Connection, reason: str) -> None:
        meters.CLOSED[reason].inc()
        self._forget(connection)
        connection.cancel()

    def _forget(self, connection: _Connection) -> None:
        self._open.discard(connection)
        self._strangers.pop(connection, None)
