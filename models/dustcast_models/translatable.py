"""Marks text for the service's catalogue of translations. The library itself speaks English."""


def translatable(message: str) -> str:
    """For text that is written in one place, such as a table, and translated where it is shown."""
    return message


def in_english(message: str, /, **values: object) -> str:
    """The default of a parameter `say`, through which the service has a message worded in another language."""
    return message.format_map(values)


def translatable_as(sense: str, message: str) -> str:
    """Likewise for a word that has several senses."""
    return message
