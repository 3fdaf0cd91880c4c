"""Applies the rules of `planning` to the stored alerts, in each cycle and for each dispatcher's action."""
