"""Every language has every message of the code, and no other. `scripts/catalogue` brings the files up to date."""

import re
from string import Formatter
from typing import get_args

import pytest

from dustcast.core.words import ENGLISH, LANGUAGES
from dustcast.core.words.extraction import messages_in_code
from dustcast.core.words.saying import catalogue_of
from dustcast.planning import phrases
from dustcast.planning.alert import Hold, Reason, Urgency
from dustcast.planning.passes import Obstacle, PassState
from dustcast.readings.meters import CAUSES
from dustcast.settings.dispatch import Equipment
from dustcast.web.console.code_words import REJECTIONS
from dustcast_models import health

each_language = pytest.mark.parametrize("language", [each for each in LANGUAGES if each != ENGLISH])


def forms(text):
    return [text] if isinstance(text, str) else list(text)


def placeholders(text):
    return {(name, spec, sign) for _, name, spec, sign in Formatter().parse(text) if name is not None}


def keys(catalogue):
    """A script is sent only the messages that the file says it uses."""
    return {
        (message.context, *forms(message.id), any(file.endswith(".js") for file, _ in message.locations))
        for message in catalogue
        if message.id
    }


@pytest.fixture(scope="module")
def in_code():
    return messages_in_code()


@each_language
def test_no_message_is_missing_or_stale(language, in_code):
    wanted, present = keys(in_code), keys(catalogue_of(language))
    assert len(wanted) > 300
    assert not wanted - present, "missing"
    assert not present - wanted, "stale"


@each_language
def test_every_message_is_translated_with_the_same_placeholders(language):
    catalogue = catalogue_of(language)
    for message in filter(lambda message: message.id, catalogue):
        assert not message.fuzzy and all(forms(message.string)), message.id
        assert len(forms(message.string)) == (catalogue.num_plurals if message.pluralizable else 1), message.id
        wanted = placeholders(forms(message.id)[-1])
        # A form for one number alone may spell it out.
        assert all(placeholders(form) <= wanted for form in forms(message.string)), message.id
        assert placeholders(forms(message.string)[-1]) == wanted, message.id


def test_chinese_is_not_a_copy_of_the_english():
    for message in filter(lambda message: message.id, catalogue_of("zh")):
        if re.search("[a-z]{3}", re.sub(r"\{\w+\}", "", forms(message.id)[-1])):
            assert re.search("[\u4e00-\u9fff～]", forms(message.string)[-1]), message.id


def test_placeholders_are_plain_names(in_code):
    for message in filter(lambda message: message.id, in_code):
        for form in forms(message.id):
            assert all(name.isidentifier() and not spec and not sign for name, spec, sign in placeholders(form)), form


@pytest.mark.parametrize(
    ("codes", "words"),
    [
        (get_args(Hold), phrases.HOLDS),
        ((*get_args(Reason), *get_args(Obstacle)), phrases.REASONS),
        (get_args(Urgency), phrases.URGENCIES),
        (get_args(Equipment), phrases.EQUIPMENT),
        (get_args(PassState), phrases.PASS_STATES),
        (("silent", *health.FAULTS), phrases.FAULTS),
        (CAUSES, REJECTIONS),
    ],
)
def test_every_code_has_words(codes, words):
    assert set(codes) <= words.keys()
