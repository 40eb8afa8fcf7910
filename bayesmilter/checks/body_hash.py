"""The body hash of RFC 6376 section 3.7, in linear time and small steps.

dkimpy's own is quadratic in a run of spaces, and holds the interpreter for a whole message.
"""

import hashlib
import re
from collections.abc import Iterator

STEP = 128 * 1024

_SPACES = re.compile(rb"  +")


def body_hash(content: bytes, start: int, relaxed: bool) -> tuple[bytes, int]:
    """The SHA-256 and the length of the canonical form of the CRLF body at content[start:]."""
    digest = hashlib.sha256()
    length = line_ends = 0
    for chunk in _chunks(content, start):
        if relaxed:
            chunk = _SPACES.sub(b" ", chunk.replace(b"\t", b" ")).replace(b" \r\n", b"\r\n")
        # Line ends count only once text follows them.
        if text := chunk.rstrip(b"\r\n"):
            digest.update(b"\r\n" * line_ends + text)
            length += 2 * line_ends + len(text)
            line_ends = 0
        line_ends += (len(chunk) - len(text)) // 2
    if length or not relaxed:
        digest.update(b"\r\n")
        length += 2
    return digest.digest(), length


def _chunks(content: bytes, start: int) -> Iterator[bytes]:
    while start < len(content):
        end = content.find(b"\n", start + STEP) + 1 or len(content)
        yield content[start:end]
        start = end
