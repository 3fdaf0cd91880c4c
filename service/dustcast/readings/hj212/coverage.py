"""Which periods a monitor's stored records cover, so that its other records of the same air are left out."""

from bisect import insort
from math import gcd

import msgspec

from dustcast.readings.hj212.records import HOUR, MINUTES, REAL_TIME

# Real-time records this close together leave no gap between them that another record need fill.
_REAL_TIME_GAP = 330
_MOST_SPANS = 48
_MOST_HOURS = 168


class Coverage(msgspec.Struct):
    """`spans` has [start, end) in epoch seconds, by record type and channel.

    Packets do not say how long a minute record's period is. It starts as the standard's default, and shortens to fit
    the times that the records bear.

    `hours` has the time of each stored hourly record, and that of the finer record which has taken its place, if any.
    """

    spans: dict[int, dict[str, list[tuple[int, int]]]] = {}
    minute_seconds: int = 600
    hours: dict[int, int | None] = {}

    def has(self, record_type: int, channel: str, time: int, now: float) -> bool:
        """Whether records of another type have told of this air. An hourly one shuts out no other."""
        seconds = self._seconds(record_type)
        # A record that comes before its period is half over is from a monitor that stamps the period's end.
        start, end = time - seconds if record_type != REAL_TIME and now < time + seconds / 2 else time, time + seconds
        others = (own.get(channel, ()) for stored, own in self.spans.items() if stored != record_type)
        return any(first < end and start < last for spans in others for first, last in spans)

    def add(self, record_type: int, channel: str, time: int) -> None:
        if record_type == HOUR:
            self.hours.setdefault(time, None)
            if len(self.hours) > _MOST_HOURS:
                del self.hours[next(iter(self.hours))]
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

    def stamp(self, time: int, bucket_seconds: int) -> int:
        """The time at which to store a finer record.

        A reading can be replaced but not withdrawn, so the first in an hourly record's bucket is stored over that one.
        """
        reach = min(bucket_seconds, self._seconds(HOUR))
        if (hour := next((hour for hour in self.hours if hour <= time < hour + reach), None)) is None:
            return time
        taker = self.hours[hour] = self.hours[hour] or time
        # A record that is itself on the hour gets the time that was left free.
        return {taker: hour, hour: taker}.get(time, time)

    def note_minute_record(self, time: int) -> None:
        self.minute_seconds = gcd(self.minute_seconds, time // 60 * 60)

    def _seconds(self, record_type: int) -> int:
        return {REAL_TIME: 1, MINUTES: self.minute_seconds, HOUR: 3600}[record_type]
