"""The report on how a month went."""
