"""What forecasters are made from: their interface, their samples, and the loop that fits a network."""
