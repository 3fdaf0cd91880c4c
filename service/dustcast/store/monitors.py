"""What is remembered of HJ 212 monitors: those that were refused, and what each known one has sent."""

import msgspec

from dustcast.store.db import Database, global_key, shard_key, shard_of
from dustcast_models.data.grid import DAY

MOST_SIGHTINGS = 10_000
_SIGHTING_SECONDS = 7 * DAY
_MEMORY_SECONDS = 90 * DAY
_SIGHTINGS, _ORDER = global_key("hj212:refused"), global_key("hj212:refused:order")

_SIGHT = """
redis.call('HSET', KEYS[1], ARGV[1], ARGV[2])
redis.call('ZADD', KEYS[2], ARGV[3], ARGV[1])
for _, device in ipairs(redis.call('ZRANGE', KEYS[2], 0, -ARGV[4] - 1)) do
  redis.call('HDEL', KEYS[1], device)
  redis.call('ZREM', KEYS[2], device)
end
redis.call('EXPIRE', KEYS[1], ARGV[5])
redis.call('EXPIRE', KEYS[2], ARGV[5])
"""


class Sighting(msgspec.Struct):
    """A refused packet. `values` are by channel, as they were sent."""

    device: str
    cause: str
    address: str
    password: str
    encrypted: bool
    at: int
    values: dict[str, float]


_decode = msgspec.json.Decoder(Sighting).decode


class Monitors:
    def __init__(self, db: Database) -> None:
        self._db = db

    def sight(self, sighting: Sighting) -> None:
        """Keeps each monitor's latest. A heartbeat does not wipe out the values of the record before it."""
        if not sighting.values and (earlier := self.sighting(sighting.device)):
            sighting.values, sighting.encrypted = earlier.values, sighting.encrypted or earlier.encrypted
        stored = sighting.device, msgspec.json.encode(sighting), sighting.at
        self._db.client.eval(_SIGHT, 2, _SIGHTINGS, _ORDER, *stored, MOST_SIGHTINGS, _SIGHTING_SECONDS)

    def sighting(self, device: str) -> Sighting | None:
        stored = self._db.client.hget(_SIGHTINGS, device)
        return _decode(stored) if stored else None

    def sightings(self, now: float) -> list[Sighting]:
        """Newest first."""
        recent = (each for each in map(_decode, self._db.client.hvals(_SIGHTINGS)) if each.at > now - _SIGHTING_SECONDS)
        return sorted(recent, key=lambda each: (-each.at, each.device))

    def forget_sighting(self, device: str) -> None:
        self._db.client.hdel(_SIGHTINGS, device)
        self._db.client.zrem(_ORDER, device)

    def memory(self, device: str) -> bytes | None:
        stored: bytes | None = self._db.client.get(_memory_key(device))
        return stored

    def remember(self, device: str, memory: bytes) -> None:
        self._db.client.set(_memory_key(device), memory, ex=_MEMORY_SECONDS)


def _memory_key(device: str) -> str:
    return shard_key(shard_of(device), f"hj212:{device}")
