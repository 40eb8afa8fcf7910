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
        """Edits a message whose lines end in CRLF."""
        start = header_start(content)
        end = start if content.startswith(b"\r\n", start) else content.find(b"\r\n\r\n", start)
        if end < 0:
            end = len(content)
        elif end > start:
            end += 2
        header = b"\n" + content[start:end]
        removals = self.removals((name.lower(), value) for name, value in _WATCHED.findall(header))
        kept = _WATCHED.sub(lambda field: b"" if next(removals) else field[0], header)[1:]
        added = "".join([f"{name}: {value}\r\n" for name, value in self.add]).encode()
        # An indented first line is body text. Without a gap it would continue our last field.
        gap = b"\r\n" if kept[:1] in (b" ", b"\t") else b""
        return b"".join((content[:start], added, gap, kept, memoryview(content)[end:]))

    def _is_forged(self, value: bytes, hops: int) -> bool:
        if hops < self.own_hops or not results_field.bears_name(value, self.hostname):
            return False
        if hops > self.own_hops or self.confirmed is None:
            return True
        return not results_field.is_confirmed(value, self.confirmed)
