"""The order in which messages are learned. The weighted rule needs ham and spam mixed."""

import heapq
from collections.abc import Sequence
from typing import TypeVar

from bayesmilter.store.ledger import Taught

T = TypeVar("T")


def interleave(*sequences: Sequence[T]) -> list[T]:
    """Spreads each sequence evenly among the others, keeping its own order."""
    placed = [
        [((n + 0.5) / len(items), item) for n, item in enumerate(items)] for items in sequences
    ]
    return [item for _, item in heapq.merge(*placed, key=lambda pair: pair[0])]


def mixed(taught: Sequence[Taught]) -> list[str]:
    """The messages' identities, with the spam spread evenly among the ham."""
    ham, spam = ([m.identity for m in taught if m.label == label] for label in ("ham", "spam"))
    return interleave(ham, spam)
