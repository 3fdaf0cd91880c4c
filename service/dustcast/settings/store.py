"""Limits on input, and how long things are kept."""

from pydantic import Field, PositiveFloat, PositiveInt

from dustcast.settings.section import Section


class Limits(Section):
    """These limit what gateways can send."""

    body_bytes: PositiveInt = 8 * 2**20
    """The largest request body, after any gzip is expanded. A larger one gets 413. The default is 8 MiB."""
    sites: PositiveInt = 20_000
    """The most sites that there can be. Beyond it, a new site's readings are rejected."""
    sites_per_key: PositiveInt | None = None
    """The most sites that one gateway key, or the MQTT broker, may create. By default that is half of the room which
    the others leave. Sites that are named in the key or in the configuration do not count."""
    site_readings_per_minute: PositiveInt = 1_000_000
    """The most readings that one key may send for one site, to each API process, in a minute. Beyond it, the answer
    is 429."""
    backlog_bytes: PositiveInt = 2**30
    """The most that may wait in Redis to be archived. Each shard gets a sixteenth, and beyond that the answer is 503.
    The last quarter is kept for keys that send little. The default is 1 GiB."""
    connections: PositiveInt = 2000
    """The most HTTP connections that each API process keeps open. A further one gets 503 and is closed."""
    header_seconds: PositiveFloat = 10
    """How long a new connection may be silent, and how long a request's headers may take. Beyond it, the answer is
    408."""
    body_seconds: PositiveFloat = 20
    """How long a request's body may stall, or how far it may fall behind 1,000 bytes a second. Beyond it, the answer is
    408. A client that reads none of its reply for this long is cut off."""
    idle_seconds: PositiveInt = 5
    """How long a connection is kept open between requests."""


class Retention(Section):
    """These say how long the archive keeps each kind of record. A kind whose limit is not set is kept for ever."""

    raw_days: PositiveInt | None = None
    """Days to keep readings. Once they have gone, their buckets cannot be corrected or recomputed."""
    bucket_days: PositiveInt | None = None
    """Days to keep buckets, which are the history that models learn from."""
    forecast_days: PositiveInt | None = 62
    """Days to keep issued forecasts. The default is enough for last month's report."""
    weather_days: PositiveInt | None = None
    """Days to keep weather forecasts. Models learn from them, so keep them as long as the buckets."""
    alert_days: PositiveInt | None = None
    """Days to keep resolved alerts."""
    pass_days: PositiveInt | None = None
    """Days to keep passes, which are the record of the trucks' work."""
    position_hours: int = Field(default=24, ge=1, le=7 * 24)
    """Hours to keep trucks' positions. They show where drivers have been, so they are never archived or backed up."""
