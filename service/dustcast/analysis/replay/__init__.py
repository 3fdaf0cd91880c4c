"""Runs the forecast and decision code over history, to show what each rule would have done."""

# What a sweep charges for a trip, where an episode caught earns 1 and one met early earns 2.
TRIP_COST = 0.2
