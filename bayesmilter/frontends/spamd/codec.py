"""The requests and answers of the spamd protocol, free of I/O.

A connection carries one request: a line, header lines, a blank line and perhaps a message.
"""

import re
from typing import NamedTuple

from bayesmilter.mail.raw import to_text

MAX_HEAD_BYTES = 8192

# From sysexits.h. spamc exits with these.
DATA_ERROR, UNAVAILABLE, TEMPORARY_FAILURE, PROTOCOL_ERROR, NO_PERMISSION = 65, 69, 75, 76, 77

PONG = b"SPAMD/1.5 0 PONG\r\n"

_FIRST_LINE = re.compile(r"([A-Z_]+) SPAMC/(\d\.\d)")
_HEAD_END = re.compile(rb"\r?\n\r?\n")
_BARE = re.compile(rb"(?:PING|SKIP) SPAMC/\d\.\d\r?\n")


class RequestError(Exception):
    def __init__(self, code: int, cause: str) -> None:
        super().__init__(cause)
        self.answer = f"SPAMD/1.0 {code} {cause}\r\n".encode()


class Request(NamedTuple):
    """`length` is None if the message runs until the client stops sending."""

    command: str
    version: str
    headers: dict[str, str]
    length: int | None


def read_head(data: bytes) -> tuple[Request, bytes] | None:
    """The request and what has come after its head, or None if the head is not yet whole."""
    end = _BARE.match(data) or _HEAD_END.search(data, 0, MAX_HEAD_BYTES)
    if not end:
        if len(data) >= MAX_HEAD_BYTES:
            raise RequestError(PROTOCOL_ERROR, "Bad header line: too long")
        return None
    first, *lines = re.split(r"\r?\n", to_text(data[: end.end()]).rstrip("\r\n"))
    opening = _FIRST_LINE.fullmatch(first)
    if not opening or not all(":" in line for line in lines):
        raise RequestError(PROTOCOL_ERROR, "Bad header line")
    pairs = [line.split(":", 1) for line in lines]
    headers = {name.strip().lower(): value.strip() for name, value in pairs}
    length = headers.get("content-length")
    if length is not None and not re.fullmatch(r"[0-9]{1,18}", length):
        raise RequestError(PROTOCOL_ERROR, "Bad header line: Content-length")
    if headers.get("compress", "zlib").lower() != "zlib":
        raise RequestError(PROTOCOL_ERROR, "Bad header line: only zlib compression is known")
    request = Request(opening[1], opening[2], headers, None if length is None else int(length))
    return request, data[end.end() :]


def answer(lines: list[str], body: bytes | None = None, with_length: bool = True) -> bytes:
    if body is not None and with_length:
        lines = [f"Content-length: {len(body)}", *lines]
    return "\r\n".join(["SPAMD/1.1 0 EX_OK", *lines, "", ""]).encode() + (body or b"")
