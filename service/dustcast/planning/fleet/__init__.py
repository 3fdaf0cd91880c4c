"""Turns the passes that alerts call for into a route for each truck. `planner.py` is the way in."""
