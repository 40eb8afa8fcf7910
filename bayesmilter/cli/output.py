"""Writes to the terminal. Nothing from mail reaches it as a control character."""

import json
import sys
import time
from collections.abc import Iterable, Iterator, Sequence
from typing import NoReturn, TypeVar

from bayesmilter.mail.printable import printable

QUIET_SECONDS = 10

T = TypeVar("T")


def say(line: str = "") -> None:
    print(printable(line))


def say_json(value: object) -> None:
    print(json.dumps(value))


def warn(line: str) -> None:
    print(f"bayesmilter: {printable(line)}", file=sys.stderr)


def fail(line: str, code: int = 1) -> NoReturn:
    warn(" ".join(line.split("\n")))
    sys.exit(code)


def fail_with(failures: Sequence[str]) -> None:
    """A line for each, if there are any."""
    for failure in failures[:-1]:
        warn(failure)
    if failures:
        fail(failures[-1])


def table(heads: Sequence[str], rows: Iterable[Iterable[object]]) -> None:
    """A head that starts with `>` puts its column to the right."""
    lines = [
        [head.lstrip(">") for head in heads],
        *[[printable(str(c)) for c in row] for row in rows],
    ]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        cells = zip(heads, line, widths, strict=True)
        print("  ".join(c.rjust(w) if h[:1] == ">" else c.ljust(w) for h, c, w in cells).rstrip())


def progress(items: Iterable[T], what: str) -> Iterator[T]:
    """A bar on a terminal; elsewhere a line now and then."""
    if sys.stderr.isatty():
        from rich.console import Console
        from rich.progress import track

        yield from track(items, what, console=Console(stderr=True), transient=True)
        return
    total = f" of {len(items)}" if isinstance(items, Sequence) else ""
    due = time.monotonic() + QUIET_SECONDS
    for done, item in enumerate(items):
        if time.monotonic() > due:
            print(f"{what}: {done}{total}", file=sys.stderr)
            due = time.monotonic() + QUIET_SECONDS
        yield item


class Skips:
    """Names what had to be left out, and counts it."""

    def __init__(self) -> None:
        self.count = 0

    def __call__(self, cause: str) -> None:
        self.count += 1
        warn(f"skipped {cause}")
