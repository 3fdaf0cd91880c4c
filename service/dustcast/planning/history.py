"""A line of an alert's or a pass's history in words. What is stored holds codes, so any language can show it."""

from dustcast.core.words import say, translatable
from dustcast.planning.alert import Entry
from dustcast.planning.passes import PassEntry
from dustcast.planning.phrases import FAULTS, HOLDS, PASS_STATES, REASONS, URGENCIES, all_named, named

# What the service notes in the name of whoever changed a site, and so dismissed its alerts.
SITE_RETIRED = translatable("the site was retired")
SITE_DELETED = translatable("the site was deleted")
SITE_MERGED = translatable("the site was merged into another")
READINGS_EXCLUDED = translatable("its readings were excluded")

_CHANGES = PASS_STATES | {
    "opened": translatable("opened"),
    "updated": translatable("updated"),
    "resolved": translatable("resolved"),
    "escalated": translatable("escalated"),
    "acknowledged": translatable("acknowledged"),
    "assigned": translatable("assigned"),
    "completed": translatable("completed"),
    "dismissed": translatable("dismissed"),
    "overridden": translatable("overridden"),
    "silenced": translatable("silenced"),
    "unsilenced": translatable("unsilenced"),
    "undone": translatable("undone"),
    "reopened": translatable("reopened"),
    "accepted": translatable("accepted"),
    "fixed": translatable("made firm"),
    "released": translatable("taken off its truck"),
    "late": translatable("running late"),
}


def change_of(entry: Entry | PassEntry) -> str:
    change = named(_CHANGES, entry.change)
    return say("{change} by {name}", change=change, name=entry.by) if entry.by else change


def note_of(entry: Entry | PassEntry) -> str:
    """A person's own words are never changed."""
    note = entry.note or ""
    if not note or note == entry.change:
        return ""
    if entry.change in ("opened", "updated") and entry.by is None:
        return _decision(note)
    if entry.change == "released" or note in (SITE_RETIRED, SITE_DELETED, SITE_MERGED, READINGS_EXCLUDED):
        return say(REASONS.get(note, note))
    if entry.change in ("overridden", "missed", "cancelled", "resolved"):
        codes, _, own_words = note.partition(": ")
        reasons = all_named(REASONS, codes.split(", "))
        return say("{reason} ({note})", reason=reasons, note=own_words) if own_words else reasons
    return note


def _decision(note: str) -> str:
    """Takes "dispatch", "hold: frost, rain; urgency low" and the like, or a sensor's faults."""
    decision, _, urgency = note.partition("; urgency ")
    action, _, holds = decision.partition(": ")
    if action == "dispatch":
        said = say("send a truck")
    elif action == "hold":
        said = say("hold, as {holds}", holds=all_named(HOLDS, holds.split(", "))) if holds else say("hold")
    else:
        said = all_named(FAULTS, decision.split(", "))
    return say("{decision}; urgency {urgency}", decision=said, urgency=named(URGENCIES, urgency)) if urgency else said
