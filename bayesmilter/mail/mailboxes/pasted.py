"""A message that was pasted as text, which has lost the bytes that it was written in."""

import re
from contextlib import suppress

import webencodings

from bayesmilter.mail.raw import to_bytes

_CHARSET = re.compile(r"""charset\s?=\s?["']?([\w.:-]{1,40})""", re.IGNORECASE | re.ASCII)


def as_written(text: str) -> bytes:
    """In the first charset that the message declares and that can hold the text."""
    for label in _CHARSET.findall(text)[:20]:
        encoding = webencodings.lookup(label)
        if encoding and not encoding.name.startswith(("utf-16", "iso-2022", "replacement")):
            with suppress(UnicodeError):
                return bytes(encoding.codec_info.encode(text)[0])
    return to_bytes(text)
