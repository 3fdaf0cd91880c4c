"""Finds what a valid configuration probably does not mean."""

import os
from collections.abc import Collection, Iterator
from importlib.util import find_spec

from dustcast.core.outgoing import open_client
from dustcast.server.tls import server_context
from dustcast.settings.hj212 import FACTORY_PASSWORD
from dustcast.settings.load import Settings, suggestion
from dustcast.settings.site import FEEDS, SiteSettings
from dustcast.store.roster import Latest
from dustcast_models.errors import DustcastError

_PREFIX = "DUSTCAST_"
_VARIABLES = frozenset(_PREFIX + name.upper() for name in (*Settings.model_fields, "config"))
_KIND_OF_FEED = {"traffic_from": "traffic", "weather_from": "air"}

NO_MQTT_LIBRARY = "[mqtt] needs the mqtt extra: pip install 'dustcast[mqtt]'"


def unknown_variables() -> Iterator[str]:
    for variable in sorted(os.environ):
        name = variable.upper().split("__")[0]
        if name.startswith(_PREFIX) and name not in _VARIABLES:
            tails = {known.removeprefix(_PREFIX): known for known in _VARIABLES}
            nested = [f"{known}__{name[len(known) + 1 :]}" for known in _VARIABLES if name.startswith(f"{known}_")]
            advice = suggestion(name.removeprefix(_PREFIX), tails).replace("mean ", f"mean {_PREFIX}")
            yield f"{variable} is not a setting, and is ignored{advice or suggestion(name, nested)}"


def faults(settings: Settings, *, api: bool = True, worker: bool = True) -> Iterator[str]:
    """What would keep those parts of the service from starting."""
    if worker and (settings.webhooks or settings.weather):
        try:
            open_client({})
        except DustcastError as error:
            yield str(error)
    if not api:
        return
    if settings.tls:
        try:
            server_context(settings.tls)
        except DustcastError as error:
            yield str(error)
    if settings.mqtt and not find_spec("paho"):
        yield NO_MQTT_LIBRARY
    if settings.mqtt and settings.mqtt.ca_file and not settings.mqtt.ca_file.is_file():
        yield f"mqtt.ca_file: there is no file {settings.mqtt.ca_file}"


def doubts(settings: Settings, stored: Latest, renamed: Collection[str]) -> Iterator[str]:
    """`stored` has the sites that have sent readings, if that is known."""
    yield from unknown_variables()
    aliases, unconfigured = settings.aliases(), stored.keys() - settings.sites.keys()
    yield from _feed_doubts("defaults", settings.defaults, settings, stored, aliases)
    yield from _site_doubts("defaults", settings.defaults)
    inherited = {text.removeprefix("defaults") for text in _site_doubts("defaults", settings.defaults)}
    for site, own in settings.sites.items():
        place = f"sites.{site}"
        if site in renamed:
            yield f"{place}: the site was renamed; give the table its new id"
        elif site not in stored and len(unconfigured) < 1000 and (advice := suggestion(site, unconfigured)):
            yield f"{place}: no such site has sent a reading{advice}"
        for alias in stored.keys() & own.aliases:
            yield f"{place}.aliases: {alias!r} has readings of its own; `dustcast sites rename --merge` moves them"
        if own.traffic_from and site not in own.traffic_from and "traffic" in stored.get(site, {}):
            yield f"{place}.traffic_from: the site sends traffic too, which is not used unless it names itself"
        yield from _feed_doubts(place, own, settings, stored, aliases)
        yield from (text for text in _site_doubts(place, own) if text.removeprefix(place) not in inherited)
        if settings.fleet and own.latitude is None and "air" in stored.get(site, {}):
            yield f"{place}: it has no latitude and longitude, so no truck can be routed to it"
    groups = {group for own in (settings.defaults, *settings.sites.values()) for group in own.groups}
    for webhook in settings.webhooks:
        for group in set(webhook.groups or ()) - groups:
            yield f"webhook {webhook.label}: no site is in the group {group!r}{suggestion(group, groups)}"


def factory_passwords(settings: Settings) -> Iterator[str]:
    """Give settings that include the stored edits, where monitors are adopted and imported."""
    for site, own in settings.sites.items():
        if own.hj212 and own.hj212.password == FACTORY_PASSWORD and not own.retired:
            yield f"sites.{site}.hj212: anyone can guess the factory's password; change it here and on the monitor"


def _site_doubts(place: str, own: SiteSettings) -> Iterator[str]:
    if own.timezone is None:
        dated = [line.start for line in own.calibration] + [line.start for line in own.exclusions]
        local = {
            "no_spray_hours": bool(own.no_spray_hours),
            "a step of a day": own.step_minutes == 1440,
            "a date with no offset": any(moment and not moment.tzinfo for moment in dated),
        }
        yield from (f"{place}: {what} is read in UTC, as there is no timezone" for what, used in local.items() if used)
    if (own.latitude is None) != (own.longitude is None):
        yield f"{place}: it has only one of latitude and longitude"


def _feed_doubts(
    place: str, own: SiteSettings, settings: Settings, stored: Latest, aliases: dict[str, str]
) -> Iterator[str]:
    for feed in FEEDS:
        if place != "defaults" and getattr(own, feed) == getattr(settings.defaults, feed):
            continue
        for name in getattr(own, feed) or ():
            start, feeder, kind = f"{place}.{feed}: {name!r}", settings.site(name), _KIND_OF_FEED[feed]
            if name in aliases:
                yield f"{start} is an alias; use the site's id, {aliases[name]!r}"
            elif name in stored and kind not in stored[name]:
                yield f"{start} has sent no {kind} readings"
            elif name not in stored and name not in settings.sites:
                advice = suggestion(
                    name, [*stored, *settings.sites] if len(stored) + len(settings.sites) < 1000 else []
                )
                if stored or advice:
                    yield f"{start} has sent no readings and has no table{advice}"
            elif name not in (getattr(feeder, feed) or [name]):
                yield f"{start} is itself fed by other sites, whose readings are not passed on"
            elif feeder.step_minutes > own.step_minutes:
                yield f"{start} has a longer step, so it fills only some of this site's buckets"
