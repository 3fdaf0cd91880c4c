"""Applies `planning` to the stored alerts and passes: in each cycle, for each action, and as trucks report."""
