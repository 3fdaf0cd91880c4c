"""Messages for a truck's own chat: the truck, what has changed, its stops and its link."""

from datetime import datetime

from dustcast.core.clock import utc
from dustcast.core.supervision import deferring
from dustcast.core.words import formats, say, say_count, speaking
from dustcast.delivery.digest import fitted
from dustcast.delivery.formats import KINDS
from dustcast.delivery.records import DIGEST
from dustcast.operations.drivers.links import chat_link
from dustcast.operations.drivers.sheets import off_the_road, remembering, sheet_of
from dustcast.operations.runtime import Runtime
from dustcast.planning.driving.sheet import Call, Sheet
from dustcast.planning.driving.wording import news_of, reason_of, title_of, work_of
from dustcast.settings.load import Settings
from dustcast.settings.webhooks import WebhookSettings
from dustcast.store.keys import digest_of
from dustcast.store.outbox import Message
from dustcast_models.errors import DustcastError


def tell_trucks(runtime: Runtime) -> None:
    """Queues a message for each truck's chat that has news. One that fails holds up no other."""
    errors = list[Exception]()
    for chat in runtime.settings.webhooks:
        if chat.truck is not None:
            with deferring(errors):
                _tell(runtime, chat.truck, chat)
    if errors:
        raise errors[0]


def _tell(runtime: Runtime, truck: str, chat: WebhookSettings) -> None:
    settings, now = runtime.settings, runtime.clock()
    if settings.fleet is None or truck not in settings.fleet.trucks:
        raise DustcastError(f"the webhook {chat.label} is for the truck {truck!r}, which the fleet does not have")
    with remembering(runtime, truck) as memory:
        link, sheet = chat_link(runtime, truck, chat), sheet_of(runtime, truck, memory)
        stopped = off_the_road(runtime, truck) is not None
        news = sorted({digest_of(link)[:12], f"stopped {stopped}", *_news(sheet)})
        told, memory.told[chat.label] = memory.told.get(chat.label, []), news
        if set(news) <= set(told):
            return
        with speaking(chat.language or settings.defaults.language):
            text = _message(sheet, stopped, link, chat, settings, utc(now))
        # The same news gives the same id, so a message that is made again after a crash is queued once.
        name = digest_of(" ".join([*told, *news]))[:24]
        runtime.outbox.queue_now(chat.label, Message(f"{DIGEST}_{name}", DIGEST, DIGEST, "", text))


def _news(sheet: Sheet) -> list[str]:
    """A stop is news once it is ordered or fixed, and again when it is time to leave. So is its recall or move."""
    passes = [call.own for call in sheet.ahead if call.own]
    return [
        *(own.id for own in passes if not own.tentative or own.purpose in ("job", "override")),
        *(f"leave {own.id}" for own in passes if own.called),
        *(notice.id for notice in sheet.notices if not notice.refused),
    ]


def _message(sheet: Sheet, stopped: bool, link: str, chat: WebhookSettings, settings: Settings, now: datetime) -> str:
    def clock(moment: datetime | None) -> str:
        return formats.clock(moment, sheet.timezone, now) if moment else ""

    def line(number: int, call: Call) -> str:
        heading = " ".join(filter(None, (f"{number}.", clock(call.at), title_of(call))))
        if call.own is None:
            return heading
        timing = say("Set off at {time}.", time=clock(call.leave_at)) if call.own.called else ""
        provisional = say("It may still change.") if call.own.is_choice else ""
        details = formats.sentences([formats.sentence(work_of(call)), timing, provisional, reason_of(call)])
        return say("{stop}: {details}", stop=heading, details=details)

    count = sum(call.kind == "pass" for call in sheet.ahead)
    if stopped:
        title = say("{truck} is off the road.", truck=sheet.truck)
    elif count:
        title = say_count("{truck} has {count} stop.", "{truck} has {count} stops.", count, truck=sheet.truck)
    else:
        title = say("{truck} has no stops for now.", truck=sheet.truck)
    changes = [
        say(
            "Changed: {site}, planned for {time}. {news}",
            site=settings.name(notice.site),
            time=clock(notice.was),
            news=news_of(notice, sheet.timezone, now),
        )
        for notice in reversed(sheet.notices)
        if not notice.refused
    ]
    lines = [*changes, *(line(number, call) for number, call in enumerate(sheet.ahead, 1))]
    return fitted(f"dustcast: {title}", lines, say("The rest is on your page."), link, KINDS[chat.kind])
