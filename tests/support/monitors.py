"""An HJ 212 monitor, written from the standard and sharing no code with the listener."""

import socket
from datetime import datetime, timedelta, timezone

from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

MN = "010000A8900016F000169DC0"


def checksum(data):
    register = 0xFFFF
    for byte in data:
        register = (register >> 8) ^ byte
        for _ in range(8):
            register = (register >> 1) ^ (0xA001 * (register & 1))
    return register


def stamp(seconds):
    return datetime.fromtimestamp(seconds, timezone(timedelta(hours=8))).strftime("%Y%m%d%H%M%S")


def frame(content, command=2011, *, mn=MN, password="secret", flag=5, more="", key=None, request="20260301200000001"):
    head = f"QN={request};ST=39;CN={command};PW={password};MN={mn};Flag={flag};{more}CP=&&".encode()
    clear = sent = content.encode()
    if key:
        whole = len(clear) // 16 * 16
        sent = Cipher(algorithms.SM4(key), modes.ECB()).encryptor().update(clear[:whole]) + clear[whole:]
    return b"##%04d%b%b&&%04X\r\n" % (len(head + clear) + 2, head, sent, checksum(head + clear + b"&&"))


def record(time, command=2011, flags=None, **options):
    """Keywords such as a34004=35000 are factors; the others go to `frame`."""
    codes = {name: options.pop(name) for name in list(options) if name[0] == "a" and name[1:].isdigit()}
    field = "Rtd" if command == 2011 else "Avg"
    factors = [f"{code}-{field}={value},{code}-Flag={(flags or {}).get(code, 'N')}" for code, value in codes.items()]
    return frame(";".join([f"DataTime={stamp(time)}", *factors]), command, **options)


class Link:
    def __init__(self, port):
        self.socket = socket.create_connection(("127.0.0.1", port), timeout=30)
        self._lines = self.socket.makefile("rb")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._lines.close()
        self.socket.close()

    def send(self, *frames):
        self.socket.sendall(b"".join(frames))
        return self

    def answer(self):
        """Empty once the service has closed the connection."""
        try:
            return self._lines.readline()
        except ConnectionResetError:
            return b""

    def exchange(self, *frames, **login):
        """The answers to the frames. A heartbeat after them marks the end, so that silence needs no waiting."""
        self.send(*frames, frame("", 9015, **login))
        answers = []
        while b"CN=9013" not in (answer := self.answer()):
            assert answer, "the connection was closed"
            answers.append(answer)
        return answers
