"""Which periods a monitor's stored records cover, so that its other records of the same air are left out."""

from bisect import insort
from math import gcd

import msgspec

from dustcast.readings.hj212.records import HOUR, MINUTES, REAL_TIME

# Real-time records this close together leave no gap between them that another record need fill.
_REAL_TIME_GAP = 330
_MOST_SPANS = 48


class Coverage(msgspec.Struct):
    """`spans` has [start, end) in epoch seconds, by record type and channel.

    Packets do not say how long a minute record's period is. It starts as the standard's default, and shortens to fit
    the times that the records bear.
    """

    spans: dict[int, dict[str, list[tuple[int, int]]]] = {}
    minute_seconds: int = 600

    def has(self, record_type: int, channel: str, time: int, now: float) -> bool:
        """Whether records of another type have told of this air. A minute record takes an hourly one's place."""
        seconds = self._seconds(record_type)
        # A record that comes before its period is half over is from a monitor that stamps the period's end.
        start, end = time - seconds if record_type != REAL_TIME and now < time + seconds / 2 else time, time + seconds
        others = (own.get(channel, ()) for stored, own in self.spans.items() if stored != record_type)
        return any(first < end and start < last for spans in others for first, last in spans)

    def add(self, record_type: int, channel: str, time: int) -> None:
        if record_type == HOUR:
            return
        seconds, gap = self._seconds(record_type), _REAL_TIME_GAP if record_type == REAL_TIME else 0
        spans = self.spans.setdefault(record_type, {}).setdefault(channel, [])
        insort(spans, (time, time + seconds))
        joined = spans[:1]
        for first, last in spans[1:]:
            if first <= joined[-1][1] + gap:
                joined[-1] = joined[-1][0], max(last, joined[-1][1])
            else:
                joined.append((first, last))
        spans[:] = joined[-_MOST_SPANS:]

    def note_minute_record(self, time: int) -> None:
        self.minute_seconds = gcd(self.minute_seconds, time // 60 * 60)

    def _seconds(self, record_type: int) -> int:
        return {REAL_TIME: 1, MINUTES: self.minute_seconds, HOUR: 3600}[record_type]
