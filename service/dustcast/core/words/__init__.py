"""Text for people, in the language being spoken. Each language but English is one gettext file in `catalogue/`.

Messages are written in English where they are used, as plain text with `{named}` placeholders.
"""

from dustcast.core.words.languages import ENGLISH, LANGUAGES, Language, speaking, spoken
from dustcast.core.words.saying import say, say_as, say_count
from dustcast_models.translatable import translatable

__all__ = ["ENGLISH", "LANGUAGES", "Language", "say", "say_as", "say_count", "speaking", "spoken", "translatable"]
