"""The Python interface: DataFrames in and out, over the same code as the commands."""
