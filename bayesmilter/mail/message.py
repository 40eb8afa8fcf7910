"""Finds the header fields in a message's bytes, with either kind of line end.

The header ends where Postfix ends it: at the first line that is neither a field nor a fold.
"""

import re
from typing import NamedTuple

MAX_HEADER_BYTES = 512 * 1024

# Before Python 3.11.5, `(?:...)*+` keeps a failed last round. `(?>...)*+` is right everywhere.
# RFC 5322 4.5: obsolete syntax allows white space before the colon.
_BLOCK = re.compile(rb"(?>[!-9;-~]++[ \t]*+:[^\n]*+(?>\n[ \t][^\n]*+)*+\n?)*+")
_FIELD = re.compile(r"([!-9;-~]++)[ \t]*+:[ \t]*+([^\n]*+(?>\n[ \t][^\n]*+)*+)\n?")
_MBOX_LINES = re.compile(rb"(?:>*+From (?![ \t]*+:)[^\n]*+\n){0,10}")
_WRAP = re.compile(rb"\n (?:(?<=[^\n]{998}\r\n )|(?<=[^\n]{997}[^\r\n]\n ))")
_LONG_LINE = re.compile(rb"\n[^\n]{998}")

Fields = dict[str, list[str]]
"""Values by lower-case name, still folded, with each byte as one Latin-1 character."""


class Parsed(NamedTuple):
    """A message's bytes, its header's fields, and the offset of its body."""

    content: bytes
    fields: Fields
    body: int


def parse(content: bytes) -> Parsed:
    return Parsed(content, *read_fields(content, header_start(content), len(content)))


def header_start(content: bytes) -> int:
    """The offset of the first field: past the mbox `From ` line, if there is one."""
    return _end_of(_MBOX_LINES, content, 0, len(content))


def read_fields(content: bytes, start: int, end: int) -> tuple[Fields, int]:
    """The fields of the message or part at content[start:end], and the offset of its body."""
    stop = _end_of(_BLOCK, content, start, end)
    block = unwrap(content[start : min(stop, start + MAX_HEADER_BYTES)])
    fields: Fields = {}
    for name, value in _FIELD.findall(block.decode("latin-1")):
        fields.setdefault(name.lower(), []).append(value)
    if content.startswith(b"\r\n", stop, end):
        return fields, stop + 2
    return fields, stop + content.startswith(b"\n", stop, end)


def first(fields: Fields, name: str) -> str:
    """The topmost value of a field, or the empty string."""
    return fields[name][0].strip(" \t\r\n") if name in fields else ""


def unwrap(data: bytes) -> bytes:
    """Rejoins the lines that Postfix breaks after 998 bytes when it delivers."""
    if len(data) < 998 or (b"\n" in data[:998] and not _LONG_LINE.search(data)):
        return data
    *broken, last = _WRAP.split(data)
    return b"".join([piece.removesuffix(b"\r") for piece in broken]) + last


def _end_of(pattern: re.Pattern[bytes], content: bytes, start: int, end: int) -> int:
    match = pattern.match(content, start, end)
    return match.end() if match else start
