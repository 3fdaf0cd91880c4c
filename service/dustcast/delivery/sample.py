"""A made-up alert, for trying a receiver."""

import asyncio
import secrets
from collections.abc import Sequence
from datetime import timedelta

from dustcast.core.clock import Clock, utc
from dustcast.core.words import say, speaking, translatable
from dustcast.core.words.formats import sentences
from dustcast.delivery.attempt import Result, open_client, send
from dustcast.delivery.digest import write_digest
from dustcast.delivery.formats import KINDS
from dustcast.planning.alert import Alert, Event, Peak, Plan
from dustcast.planning.messages import describe
from dustcast.settings.site import SiteSettings
from dustcast.settings.webhooks import WebhookSettings
from dustcast.store.outbox import Message

_WARNING = translatable("This is a sample: send no truck.")


def sample_event(now: float, rules: SiteSettings) -> Event:
    """It is as a site with those rules would send it."""
    (pollutant, threshold), language = next(iter(rules.fixed_threshold.items())), rules.language
    moment, hour = utc(int(now)), timedelta(hours=1)
    alert = Alert(
        id=f"sample-{secrets.token_hex(8)}",
        site="sample",
        kind="exceedance",
        pollutants=(pollutant,),
        rules=("fixed",),
        basis="forecast",
        starts_at=moment + 2 * hour,
        peak=Peak(
            value=1.6 * threshold, time=moment + 3 * hour, pollutant=pollutant, threshold=threshold, basis="forecast"
        ),
        action="dispatch",
        act_at=moment + hour,
        plan=Plan(
            passes=(moment + hour,),
            spacing_minutes=rules.min_interval_minutes,
            equipment=rules.equipment[0],
            water_litres=rules.water_litres,
            work_minutes=rules.work_minutes,
            earliest=moment,
            latest=moment + 2 * hour,
        ),
        opened_at=moment,
        updated_at=moment,
        revision=1,
        language=language,
        timezone=rules.grid.timezone,
    )
    with speaking(language):
        alert.message = sentences([say(_WARNING), describe(alert)])
    return Event(type="alert.opened", timestamp=moment, data=alert)


def send_samples(webhooks: Sequence[WebhookSettings], rules: SiteSettings, clock: Clock) -> list[Result]:
    """One attempt each, past the filters and the outbox."""

    async def send_all() -> list[Result]:
        async with open_client() as client:
            attempts = (send(client, hook, _message(hook, rules, clock), clock) for hook in webhooks)
            return await asyncio.gather(*attempts)

    return asyncio.run(send_all())


def _message(webhook: WebhookSettings, rules: SiteSettings, clock: Clock) -> Message:
    language = webhook.language or rules.language
    event = sample_event(clock(), rules.model_copy(update={"language": language}))
    body = event.model_dump_json()
    if webhook.is_chat:
        with speaking(language):
            body = f"{say(_WARNING)}\n{write_digest([event], [], KINDS[webhook.kind], language)}"
    return Message(event.id, event.type, event.data.id, event.data.site, body)
