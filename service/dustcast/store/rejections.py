"""What ingest has lately refused, by site. Both the sites and the notes on each are bounded."""

from collections.abc import Iterable, Mapping, Sequence

import msgspec

from dustcast.store.db import SHARDS, Database, by_shard, shard_key, shard_of
from dustcast_models.data.grid import DAY

NO_SITE = ""
# A note with this cause is no rejection. Its reason is the unit in which its field was taken to be.
ASSUMED_UNIT = "assumed_unit"
KEPT_SECONDS = 7 * DAY
SITES_A_SHARD = 1000
# For unknown fields and for all else apart, so that a talkative device cannot hide a real fault.
NOTES_A_SITE = 20

_ADD = """
local most_sites, most_notes, seconds = tonumber(ARGV[1]), tonumber(ARGV[2]), tonumber(ARGV[3])
for at = 4, #ARGV, 2 do
  local site, notes, fresh = ARGV[at], cjson.decode(ARGV[at + 1]), {}
  local function name(note) return note.kind .. ' ' .. note.cause .. ' ' .. note.field end
  local newest = notes[1].last_at
  for _, note in ipairs(notes) do fresh[name(note)] = note end
  local sound, held = pcall(cjson.decode, redis.call('HGET', KEYS[1], site) or '[]')
  for _, old in ipairs(sound and type(held) == 'table' and held or {}) do
    local again = fresh[name(old)]
    if old.last_at > newest - seconds then
      if again then again.count = again.count + old.count else notes[#notes + 1] = old end
    end
  end
  local kept, counts = {}, {[true] = 0, [false] = 0}
  for _, note in ipairs(notes) do
    local unknown = note.cause == 'unknown_field'
    counts[unknown] = counts[unknown] + 1
    if counts[unknown] <= most_notes then kept[#kept + 1] = note end
  end
  redis.call('HSET', KEYS[1], site, cjson.encode(kept))
  redis.call('ZADD', KEYS[2], newest, site)
end
for _, site in ipairs(redis.call('ZRANGE', KEYS[2], 0, -most_sites - 1)) do
  redis.call('HDEL', KEYS[1], site)
  redis.call('ZREM', KEYS[2], site)
end
redis.call('EXPIRE', KEYS[1], seconds)
redis.call('EXPIRE', KEYS[2], seconds)
"""


class Note(msgspec.Struct):
    """Rejections of one field for one cause, with the latest one's reason. `ahead` is how far off its time was."""

    kind: str
    field: str
    cause: str
    reason: str = ""
    count: int = 0
    last_at: int = 0
    ahead: float | None = None


_decode = msgspec.json.Decoder(list[Note]).decode


class Rejections:
    def __init__(self, db: Database) -> None:
        self._db = db

    def add(self, notes: Mapping[str, Sequence[Note]]) -> None:
        for shard, sites in by_shard(notes).items():
            pairs = [part for site in sites for part in (site, msgspec.json.encode(notes[site]))]
            self._db.client.eval(_ADD, 2, *_keys(shard), SITES_A_SHARD, NOTES_A_SITE, KEPT_SECONDS, *pairs)

    def of(self, site: str, now: float) -> list[Note]:
        return _recent(self._db.client.hget(_keys(shard_of(site))[0], site), now)

    def all(self, now: float, shards: Iterable[int] = range(SHARDS)) -> dict[str, list[Note]]:
        stored = (pair for shard in shards for pair in self._db.client.hgetall(_keys(shard)[0]).items())
        return {site.decode(): notes for site, packed in stored if (notes := _recent(packed, now))}

    def forget(self, site: str) -> None:
        notes, order = _keys(shard_of(site))
        self._db.client.hdel(notes, site)
        self._db.client.zrem(order, site)


def _recent(packed: bytes | None, now: float) -> list[Note]:
    try:
        return [note for note in _decode(packed or b"[]") if note.last_at > now - KEPT_SECONDS]
    except ValueError:
        # Damaged notes are replaced by the next, or expire.
        return []


def _keys(shard: int) -> tuple[str, str]:
    return shard_key(shard, "rejections"), shard_key(shard, "rejections:order")
