"""Hashes all of a message's tokens at once. Stored models depend on these exact values."""

import numpy as np
from numpy.typing import NDArray

from bayesmilter.types import Ints

_BASE = 0x9E3779B97F4A7C15
# As arrays, these need no conversion at each use.
_MIXER, _HALF, _ONE = (np.array(number, np.uint64) for number in (0xD6E8FEB86659FD93, 32, 1))
MAX_BYTES = 3 << 16


def _powers(base: int) -> NDArray[np.uint64]:
    return np.cumprod(np.full(MAX_BYTES, base, np.uint64), dtype=np.uint64)


_POWERS = _powers(_BASE)
_INVERSE_POWERS = _powers(pow(_BASE, -1, 1 << 64))


def hash_lines(lines: str) -> Ints:
    """A 63-bit hash of each line: a polynomial in its UTF-8 bytes modulo 2**64, then mixed."""
    data = np.frombuffer(b"\n" + lines.encode("utf-8", "replace"), np.uint8)
    starts = (data == 10).nonzero()[0]
    terms = data.astype(np.uint64)
    terms *= _POWERS[: len(data)]
    hashes = np.add.reduceat(terms, starts) * _INVERSE_POWERS.take(starts)
    keys: Ints = (((hashes ^ (hashes >> _HALF)) * _MIXER) >> _ONE).view(np.int64)
    return keys
