"""A bounded walk over the MIME parts of a message (RFC 2045 and 2046).

Parts are offsets into the original bytes, and only text is ever decoded, so an attachment costs
one search for the next boundary. What lies too deep is read as plain text.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple
from urllib.parse import unquote

from bayesmilter.mail.message import Fields, first, read_fields, unwrap
from bayesmilter.mail.text import decode_field, decode_text, decode_transfer

MAX_DEPTH = 20
MAX_BOUNDARIES = 2000
MAX_PART_HEADER_BYTES = 1024 * 1024
MAX_TEXT_BYTES = 256 * 1024
"""Read from the HTML parts together, and as much again from the other text parts."""

_PARAMETER = re.compile(
    r"""[;\s](boundary|charset|name|filename)(\*\d{0,3}\*?)?\s{0,9}=\s{0,9}(?:"([^"]*)|([^;\r\n]*))""",
    re.IGNORECASE,
)
_TYPE = re.compile(r"[\w.+-]{1,40}/[\w.+-]{1,80}", re.ASCII)
_BOUNDARY_END = re.compile(rb"(--)?[ \t\r]{0,200}(?:\n|\Z)")
_MBOX_QUOTE = re.compile(rb"^>+(?=From )", re.MULTILINE)


class Part(NamedTuple):
    """One node of the MIME tree. `text` is empty unless a reader would see the part as text."""

    content_type: str
    charset: str
    encoding: str
    filename: str
    text: str


def walk(content: bytes, fields: Fields, body: int) -> list[Part]:
    """Every part in reading order, containers included."""
    walker = _Walker(content)
    walker.visit(fields, body, len(content), 0, "text/plain")
    return walker.parts


class _Walker:
    def __init__(self, content: bytes) -> None:
        self.content = content
        self.parts: list[Part] = []
        self.boundaries_left = MAX_BOUNDARIES
        self.header_left = MAX_PART_HEADER_BYTES
        self.text_left = {True: MAX_TEXT_BYTES, False: MAX_TEXT_BYTES}

    def visit(self, fields: Fields, start: int, end: int, depth: int, default: str) -> None:
        declared = first(fields, "content-type")
        kind = match[0].lower() if (match := _TYPE.match(declared)) else default
        parameters = _parameters(f"{declared};{first(fields, 'content-disposition')}")
        charset = parameters.get("charset", "").lower().partition(" ")[0][:40]
        encoding = first(fields, "content-transfer-encoding")[:40].lower().partition(" ")[0]
        encoding = encoding.strip('";')
        filename = decode_field(parameters.get("filename") or parameters.get("name", ""))

        children: list[tuple[int, int]] = []
        if depth < MAX_DEPTH:
            if kind.startswith("multipart/") and "boundary" in parameters:
                children = list(self._split(parameters["boundary"], start, end))
            elif kind in ("message/rfc822", "message/global") and encoding != "base64":
                children = [(start, end)]
        text = ""
        if not children and kind.startswith(("text/", "multipart/", "message/")):
            text = self._text(start, end, kind == "text/html", encoding, charset)
        self.parts.append(Part(kind, charset, encoding, filename, text))

        inner = "message/rfc822" if kind == "multipart/digest" else "text/plain"
        for child_start, child_end in children:
            if self.header_left <= 0:
                break
            child_fields, body = read_fields(self.content, child_start, child_end)
            self.header_left -= body - child_start
            self.visit(child_fields, body, child_end, depth + 1, inner)

    def _split(self, boundary: str, start: int, end: int) -> Iterator[tuple[int, int]]:
        delimiter = b"\n--" + boundary.encode("latin-1")
        opened = None
        position = max(start - 1, 0)
        while self.boundaries_left > 0:
            found = self.content.find(delimiter, position, end)
            if found < 0:
                break
            self.boundaries_left -= 1
            position = found + len(delimiter)
            if tail := _BOUNDARY_END.match(self.content, position, end):
                if opened is not None:
                    yield opened, max(opened, found)
                if tail[1]:
                    return
                opened = tail.end()
        if opened is not None:
            yield opened, end

    def _text(self, start: int, end: int, html: bool, encoding: str, charset: str) -> str:
        # Cut after line ends are made alike, so that CRLF and LF copies give the same text.
        left = self.text_left[html]
        data = self.content[start : min(end, start + 2 * left)]
        data = unwrap(data.replace(b"\r\n", b"\n") if len(data) > left else data)[:left]
        self.text_left[html] -= len(data) - data.count(b"\r\n")
        if b">From " in data:
            data = _MBOX_QUOTE.sub(b"", data)
        return decode_text(decode_transfer(data, encoding), charset)


def _parameters(value: str) -> dict[str, str]:
    """The parameters that matter here, with RFC 2231 continuations joined."""
    found: dict[str, str] = {}
    for name, section, quoted, bare in _PARAMETER.findall(value):
        piece = quoted or bare.strip()
        if section.endswith("*"):
            piece = unquote(piece.split("'", 2)[-1], "latin-1")
        if section:
            found[name.lower()] = found.get(name.lower(), "") + piece
        else:
            found.setdefault(name.lower(), piece)
    return found
