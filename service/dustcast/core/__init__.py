"""What every other package may use: the clock, errors, ids, times, units, logs and rendering."""
