"""One message in a file, and where the messages of an mbox begin."""

import codecs
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from bayesmilter.errors import BayesmilterError
from bayesmilter.mail.mailboxes import compression
from bayesmilter.mail.message import header_start, read_fields

MAX_MESSAGE_BYTES = 256 * 1024 * 1024

_MAIL_FIELDS = {"from", "to", "subject", "date", "received", "message-id", "content-type"}
_FIELD = re.compile(rb"[!-9;-~]{1,100}[ \t]{0,9}:")
_DATED = re.compile(rb"From .{0,300}\b(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun)\b.{1,30}\d:\d\d")
_UNDATED = re.compile(rb"From \S*\s*\Z")


class NotMailError(BayesmilterError):
    """A file cannot be read as a message. Its neighbours still can."""


@dataclass(frozen=True, slots=True)
class Stored:
    """Where a message lies. It is read only on demand, so a list of any length stays small."""

    name: str
    path: Path
    start: int
    end: int
    owner: str = ""
    compressed: bool = False
    """If so, the message is the whole file."""

    def read(self) -> bytes:
        data = bytearray()
        try:
            for piece in self._pieces():
                data += piece
                if len(data) > MAX_MESSAGE_BYTES:
                    raise NotMailError(f"{self.name}: larger than {MAX_MESSAGE_BYTES >> 20} MB")
        except OSError as error:
            raise NotMailError(f"{self.name}: {error.strerror or error}") from None
        return as_message(bytes(data), self.name)

    def _pieces(self) -> Iterator[bytes]:
        with self.path.open("rb") as file:
            if self.compressed:
                yield from compression.unpacked(file)
            else:
                file.seek(self.start)
                yield file.read(min(self.end - self.start, MAX_MESSAGE_BYTES + 1))


def contents(
    mail: Iterable[Stored], skipped: Callable[[str], None]
) -> Iterator[tuple[Stored, bytes]]:
    """Reads each in turn, leaving out what is not mail."""
    for stored in mail:
        try:
            yield stored, stored.read()
        except NotMailError as error:
            skipped(str(error))


def in_lines(data: bytes) -> bytes:
    """Bytes with line feeds, from a file that may have been saved as UTF-16 or with CR alone."""
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        data = data.decode("utf-16", "replace").encode()
    return data if data.find(b"\n", 0, len(data) - 1) >= 0 else data.replace(b"\r", b"\n")


def as_message(data: bytes, name: str) -> bytes:
    """A saved message without what saving added in front of it."""
    data = in_lines(data).removeprefix(codecs.BOM_UTF8).lstrip()
    data = data[header_start(data) :]
    fields, _ = read_fields(data, 0, len(data))
    if not _MAIL_FIELDS & fields.keys():
        cause = "it does not begin with mail headers" if data else "it is empty"
        raise NotMailError(f"{name}: not mail: {cause}")
    return data


def message_starts(file: BinaryIO) -> list[int]:
    """The offset of each message: one, unless the file opens with a `From ` line.

    Not every writer quotes `From ` in a body, so a separator must also look like one and be
    followed by a header field.
    """
    starts = [0]
    if not file.read(100).removeprefix(codecs.BOM_UTF8).lstrip().startswith(b"From "):
        return starts
    file.seek(0)
    offset, candidate, previous, opened = 0, 0, b"", False
    for line in file:
        if candidate and _FIELD.match(line):
            starts.append(candidate)
        candidate = 0
        if opened and (_DATED.match(line) or (previous.isspace() and _UNDATED.match(line))):
            candidate = offset
        opened = opened or b"From " in line
        offset += len(line)
        previous = line
    return starts
