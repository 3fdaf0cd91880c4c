"""Arrays of numbers, compressed without loss for Redis, whose memory they would otherwise fill."""

import blosc

blosc.set_nthreads(1)


def pack(data: bytes | memoryview, item_bytes: int = 4) -> bytes:
    # Blosc groups the bytes of items by their place, and many places barely vary.
    packed: bytes = blosc.compress(data, typesize=item_bytes, clevel=5, cname="lz4")
    return packed


def unpack(packed: bytes) -> bytes:
    """Raises ValueError if it is damaged."""
    try:
        data: bytes = blosc.decompress(packed)
    except blosc.blosc_extension.error as error:
        raise ValueError(error) from None
    return data


def is_packed(stored: bytes) -> bool:
    return bool(blosc.cbuffer_validate(stored))
