"""Reads stored mail so that a message on which the parser fails costs only itself."""

import logging
from collections.abc import Callable

from bayesmilter.learning.stored import read_stored
from bayesmilter.mail.printable import printable
from bayesmilter.types import Reading

Skipped = Callable[[str], None]

log = logging.getLogger(__name__)


def log_skipped(cause: str) -> None:
    log.warning("skipped %s", printable(cause))


def unreadable(name: str, error: Exception) -> str:
    return f"{name}: cannot be read: {type(error).__name__}: {str(error)[:200]}"


def try_reading(name: str, content: bytes, secret: bytes, skipped: Skipped) -> Reading | None:
    try:
        return read_stored(content, secret)
    except Exception as error:
        skipped(unreadable(name, error))
        return None
