"""Keeps glibc from holding on to memory that is free. Other C libraries are left as they are."""

import ctypes

_M_ARENA_MAX = -8
_LIBC = ctypes.CDLL(None)


def share_among_threads() -> None:
    """Each thread would get a heap whose free memory no other can use, though ours take turns."""
    if hasattr(_LIBC, "mallopt"):
        _LIBC.mallopt(_M_ARENA_MAX, 1)


def give_back() -> None:
    """Returns what a burst of mail, or the loading of a model, has left free."""
    if hasattr(_LIBC, "malloc_trim"):
        _LIBC.malloc_trim(0)
