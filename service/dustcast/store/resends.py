"""When each recent request was first received, so that one that is sent again is stamped alike."""

import hashlib

from dustcast.store.db import Database, global_key
from dustcast_models.data.grid import DAY

KEPT_SECONDS = DAY
KEPT_A_SENDER = 100_000


class Resends:
    """A sorted set for each sender, scored in microseconds."""

    def __init__(self, db: Database) -> None:
        self._db = db

    def first_stamp(self, sender: str, token: bytes, first: bool, stamp: int) -> int:
        """`stamp`, unless the request has come before and this is not known to be its `first` time."""
        key, member = global_key(f"resends:{sender}"), hashlib.sha256(token).digest()[:16]
        pipeline = self._db.client.pipeline(transaction=False)
        pipeline.zremrangebyscore(key, "-inf", stamp - KEPT_SECONDS * 10**6).zremrangebyrank(key, 0, -KEPT_A_SENDER - 1)
        pipeline.zadd(key, {member: stamp}, nx=not first).expire(key, KEPT_SECONDS).zscore(key, member)
        return int(pipeline.execute()[-1])
