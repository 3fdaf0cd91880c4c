"""What a driver gets: a link, a run sheet that takes taps, and messages in the truck's chat."""
