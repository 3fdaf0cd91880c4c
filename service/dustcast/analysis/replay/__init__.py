"""Runs the service's forecasts and planner over history, to show what they would have been worth."""

# What a sweep charges for a trip, in threshold-hours of dust covered.
TRIP_COST = 0.2
