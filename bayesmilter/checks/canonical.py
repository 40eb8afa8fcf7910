"""The two hashes of RFC 6376 section 3.7, over CRLF mail.

dkimpy's body hash is quadratic in a run of spaces, and holds the interpreter for a whole message.
Its header hash takes three times as long as the RSA that follows.
"""

import hashlib
import re
from collections.abc import Iterator

import numpy as np

STEP = 128 * 1024

RawField = tuple[bytes, bytes]
"""All that stands before the colon, and all after it."""

_SPACES = re.compile(rb"  +")
_SIGNATURE_DATA = re.compile(rb"((?:^|;)\s*+b\s*+=)[^;]*+")


def header_hash(covered: list[RawField], signature: RawField, relaxed: bool) -> bytes:
    """The SHA-256 of the signed fields, and of the signature's own field without its data."""
    name, value = signature
    fields = [*covered, (name, _SIGNATURE_DATA.sub(lambda tag: tag[1], value, count=1))]
    if relaxed:
        lines = [name.rstrip().lower() + b":" + value.strip(b" \t\r\n") for name, value in fields]
        unfolded = b"\r\n".join(lines).replace(b"\t", b" ").replace(b"\r\n ", b" ")
        return hashlib.sha256(_SPACES.sub(b" ", unfolded)).digest()
    return hashlib.sha256(b"".join(map(b":".join, fields)).removesuffix(b"\r\n")).digest()


def body_hash(content: bytes, start: int, relaxed: bool) -> tuple[bytes, int]:
    """The SHA-256 and the length of the canonical form of the body at content[start:]."""
    digest = hashlib.sha256()
    length = line_ends = 0
    for chunk in _chunks(content, start):
        if relaxed:
            chunk = _relaxed(chunk)
        # Line ends count only once text follows them.
        if text := chunk.rstrip(b"\r\n"):
            digest.update(b"\r\n" * line_ends)
            digest.update(text)
            length += 2 * line_ends + len(text)
            line_ends = 0
        line_ends += (len(chunk) - len(text)) // 2
    if length or not relaxed:
        digest.update(b"\r\n")
        length += 2
    return digest.digest(), length


def _relaxed(lines: bytes) -> bytes:
    """Drops each blank that stands before another, or before a line end."""
    lines = lines.replace(b"\t", b" ")
    if b" " not in lines:
        return lines
    data = np.frombuffer(lines, np.uint8)
    blank = data == 32
    needless = blank[:-1] & (blank[1:] | (data[1:] == 13))
    return data[:-1][~needless].tobytes() + lines[-1:] if needless.any() else lines


def _chunks(content: bytes, start: int) -> Iterator[bytes]:
    while start < len(content):
        end = content.find(b"\n", start + STEP) + 1 or len(content)
        yield content[start:end]
        start = end
