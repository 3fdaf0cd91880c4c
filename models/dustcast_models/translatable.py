"""Marks text for the service's catalogue of translations. The library itself speaks English."""


def translatable(message: str) -> str:
    """For text that is written in one place, such as a table, and translated where it is shown."""
    return message


def translatable_as(sense: str, message: str) -> str:
    """Likewise for a word that has several senses."""
    return message
