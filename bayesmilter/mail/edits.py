"""Splices our header fields into a message, and forged ones out, and touches no other byte."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from bayesmilter.mail import results_field
from bayesmilter.mail.headers import OWN_FIELD, SPAM_FIELDS, Field
from bayesmilter.mail.message import header_start
from bayesmilter.types import CheckResult

RESULTS = b"authentication-results"
WATCHED_NAMES = {b"received", RESULTS, *[name.encode() for name in (*SPAM_FIELDS, OWN_FIELD)]}
"""The fields that may be removed, and the one that tells who wrote them."""

_WATCHED = re.compile(
    rb"\n(%b)(?>[ \t]|\r?\n[ \t])*+:([^\n]*+(?>\n[ \t][^\n]*+)*+)" % b"|".join(WATCHED_NAMES),
    re.IGNORECASE,
)
_BLANK_LINE = re.compile(rb"\n\r?\n")
_SUBJECT = re.compile(rb"(\nsubject[ \t]*+:)[ \t]*+", re.IGNORECASE)


def header_span(content: bytes) -> tuple[int, int]:
    """From the first field to the blank line, or to the end if there is none."""
    start = header_start(content)
    if content.startswith((b"\r\n", b"\n"), start):
        return start, start
    blank = _BLANK_LINE.search(content, start)
    return start, blank.start() + 1 if blank else len(content)


class Edits(NamedTuple):
    """Fields to put on top of a message, and the rule for which incoming ones to remove.

    An Authentication-Results field in the site's name is a forgery (RFC 8601 section 5), unless
    another of the site's milters wrote it. That is certain above the site's `own_hops` Received
    lines. Just below them it is possible, and the field stays if its passes are `confirmed`.
    """

    add: list[Field]
    hostname: str
    shadow: bool = False
    own_hops: float = 0
    confirmed: tuple[CheckResult, ...] | None = None
    subject_prefix: str = ""
    """To put before the value of the first Subject field."""

    def removals(self, watched: Iterable[tuple[bytes, bytes]]) -> Iterator[bool]:
        """For each lower-case name and value of the watched fields, whether it is to go."""
        hops = 0
        for name, value in watched:
            if name == b"received":
                hops += 1
                yield False
            elif self.shadow:
                yield name == OWN_FIELD.encode()
            else:
                yield name != RESULTS or self._is_forged(value, hops)

    def apply(self, content: bytes) -> bytes:
        """Our lines end as the header's first line does."""
        start, end = header_span(content)
        first_end = content.find(b"\n", start)
        bare = first_end >= 0 and content[first_end - 1 : first_end] != b"\r"
        header = b"\n" + content[start:end]
        removals = self.removals((name.lower(), value) for name, value in _WATCHED.findall(header))
        kept = _WATCHED.sub(lambda field: b"" if next(removals) else field[0], header)
        if self.subject_prefix:
            marked = b" " + self.subject_prefix.encode()
            kept = _SUBJECT.sub(lambda name: name[1] + marked, kept, count=1)
        kept = kept[1:]
        added = "".join([f"{name}: {value}\r\n" for name, value in self.add]).encode()
        # An indented first line is body text. Without a gap it would continue our last field.
        gap = b"\r\n" if kept[:1] in (b" ", b"\t") else b""
        ours = (added + gap).replace(b"\r\n", b"\n") if bare else added + gap
        return b"".join((content[:start], ours, kept, memoryview(content)[end:]))

    def _is_forged(self, value: bytes, hops: int) -> bool:
        if hops < self.own_hops or not results_field.bears_name(value, self.hostname):
            return False
        if hops > self.own_hops or self.confirmed is None:
            return True
        return not results_field.is_confirmed(value, self.confirmed)
