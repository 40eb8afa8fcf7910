"""A cache for what is worked out from a piece of mail, which its sender cannot make large."""

from collections.abc import Callable
from functools import lru_cache
from typing import TypeVar

T = TypeVar("T")
Reader = Callable[[str], T]


def remembering(count: int, longest: int) -> Callable[[Reader[T]], Reader[T]]:
    """Keeps the results for the last `count` texts that were no longer than `longest`."""

    def decorate(read: Reader[T]) -> Reader[T]:
        cached = lru_cache(count)(read)
        return lambda text: cached(text) if len(text) <= longest else read(text)

    return decorate
