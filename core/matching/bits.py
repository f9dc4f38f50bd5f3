"""Sets of rows as integers: bit n stands for row n, so intersecting 20,000 slots is one `&`."""

from collections.abc import Iterable
from itertools import compress, count

_FLAGS = bytes.maketrans(b"01", b"\0\1")
_DIGITS = bytes.maketrans(b"\0\1", b"01")


def from_rows(rows: Iterable[int], size: int) -> int:
    packed = bytearray(size // 8 + 1)
    for row in rows:
        packed[row >> 3] |= 1 << (row & 7)
    return int.from_bytes(packed, "little")


def from_flags(flags: bytes) -> int:
    """From one byte per row, each 0 or 1."""
    return int(flags.translate(_DIGITS)[::-1] or b"0", 2)


def to_flags(bits: int, size: int = 0) -> bytes:
    return f"{bits:0{size}b}"[::-1].encode().translate(_FLAGS)


def rows(bits: int) -> list[int]:
    return list(compress(count(), to_flags(bits)))


def first(bits: int) -> int:
    return (bits & -bits).bit_length() - 1
