"""What a driver is shown of a route, and what a tap on that page does."""
