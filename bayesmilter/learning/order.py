"""The order in which messages are learned. The weighted rule needs ham and spam mixed."""

import heapq
from collections.abc import Sequence
from typing import TypeVar

T = TypeVar("T")


def interleave(*sequences: Sequence[T]) -> list[T]:
    """Spreads each sequence evenly among the others, keeping its own order."""
    placed = [
        [((n + 0.5) / len(items), item) for n, item in enumerate(items)] for items in sequences
    ]
    return [item for _, item in heapq.merge(*placed, key=lambda pair: pair[0])]
