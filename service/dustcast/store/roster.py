"""Which sites there are, and when each last measured something."""

from collections.abc import Iterable, Mapping

from dustcast.store.db import SHARDS, Database, global_key, shard_key, shard_of
from dustcast_models.data.channels import KINDS, Kind

Latest = dict[str, dict[Kind, float]]
"""By site, the time of its latest reading of each kind that it sends."""

_CREATORS = global_key("creators")


def latest_key(shard: int, kind: Kind) -> str:
    """A sorted set of sites, scored in microseconds."""
    return shard_key(shard, f"latest:{kind}")


def merge_latest(*parts: Mapping[str, Mapping[Kind, float]]) -> Latest:
    merged: Latest = {}
    for part in parts:
        for site, times in part.items():
            known = merged.setdefault(site, {})
            for kind, time in times.items():
                known[kind] = max(time, known.get(kind, time))
    return merged


class Roster:
    def __init__(self, db: Database) -> None:
        self._db = db

    def all(self, shards: Iterable[int] = range(SHARDS)) -> Latest:
        places = [(shard, kind) for shard in shards for kind in KINDS]
        pipeline = self._db.client.pipeline(transaction=False)
        for shard, kind in places:
            pipeline.zrange(latest_key(shard, kind), 0, -1, withscores=True)
        found: Latest = {}
        for (_, kind), members in zip(places, pipeline.execute(), strict=True):
            for site, score in members:
                found.setdefault(site.decode(), {})[kind] = score / 1e6
        return found

    def times(self, kind: Kind) -> dict[str, float]:
        """Quicker than `all`, and in parts so small that neither Redis nor another thread waits for long."""
        parts = (self._db.client.zrange(latest_key(shard, kind), 0, -1, withscores=True) for shard in range(SHARDS))
        return {site.decode(): score / 1e6 for members in parts for site, score in members}

    def of(self, site: str) -> dict[Kind, float]:
        """Empty for a site that is not known."""
        scores = {kind: self._db.client.zscore(latest_key(shard_of(site), kind), site) for kind in KINDS}
        return {kind: score / 1e6 for kind, score in scores.items() if score is not None}

    def air_sites(self, shards: Iterable[int] = range(SHARDS)) -> int:
        return sum(self._db.client.zcard(latest_key(shard, "air")) for shard in shards)

    def newest(self) -> float:
        """The time of the latest reading from any site; 0 if there is none."""
        pipeline = self._db.client.pipeline(transaction=False)
        for shard in range(SHARDS):
            for kind in KINDS:
                pipeline.zrange(latest_key(shard, kind), -1, -1, withscores=True)
        return max((float(score) / 1e6 for members in pipeline.execute() for _, score in members), default=0)

    def advance(self, latest: Latest) -> None:
        scores: dict[str, dict[str, int]] = {}
        for site, times in latest.items():
            for kind, time in times.items():
                scores.setdefault(latest_key(shard_of(site), kind), {})[site] = round(time * 1e6)
        for key, members in scores.items():
            self._db.client.zadd(key, members, gt=True)

    def creators(self) -> dict[str, str]:
        """By site, the sender against whose quota it counts."""
        pairs = self._db.client.hscan_iter(_CREATORS, count=5000)
        return {site.decode(): sender.decode() for site, sender in pairs}

    def note_creators(self, creators: Mapping[str, str]) -> None:
        self._db.client.hset(_CREATORS, mapping=creators)

    def forget(self, site: str) -> None:
        self._db.client.hdel(_CREATORS, site)
        for kind in KINDS:
            self._db.client.zrem(latest_key(shard_of(site), kind), site)
