"""HJ 212, by which China's dust monitors report over TCP: from bytes to frames, packets and readings."""
