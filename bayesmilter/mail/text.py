"""Turns the encodings of mail into text. Nothing here raises on malformed input."""

import binascii
import re
from email.errors import HeaderParseError
from email.header import decode_header
from functools import lru_cache

import webencodings

MAX_FIELD_CHARACTERS = 2000
MAX_RAW_CHARACTERS = 2 * MAX_FIELD_CHARACTERS

# Labels that mail uses but the web's Encoding Standard leaves out or refuses to decode.
_MAIL_CODECS = {
    "": "utf-8",
    "utf-7": "utf-7",
    "unicode-1-1-utf-7": "utf-7",
    "utf-32": "utf-32",
    "iso-2022-kr": "iso2022_kr",
    "iso-2022-jp": "iso2022_jp_ext",
    # Python's own codec for this one raises on some escapes, whatever the error handler.
    "iso-2022-jp-2": "iso2022_jp_ext",
    "hz-gb-2312": "hz",
    "cp932": "cp932",
    "cp936": "gb18030",
    "cp949": "cp949",
    "cp950": "cp950",
    "cp850": "cp850",
    "ibm850": "cp850",
    "ibm437": "cp437",
}
_encoding = lru_cache(100)(webencodings.lookup)
_NOT_BASE64 = re.sub(rb"[A-Za-z0-9+/=]", b"", bytes(range(256)))
_ADDRESS = re.compile(r"<([^<>]*)>")
_BARE_ADDRESS = re.compile(r"(?<![^\s,;:()<>\"])[^\s,;:()<>\"@]++@[^\s,;:()<>\"]++")
_QUOTED = re.compile(r'"(?>[^"\\]|\\.)*+"')


def decode_text(data: bytes, charset: str) -> str:
    """Text in the named charset. An unknown or missing name means UTF-8 (RFC 6532)."""
    if codec := _MAIL_CODECS.get(charset):
        return data.decode(codec, "replace")
    text: str = webencodings.decode(data, _encoding(charset) or webencodings.UTF8)[0]
    return text


def decode_transfer(data: bytes, encoding: str) -> bytes:
    """Undoes a Content-Transfer-Encoding, keeping as much as can be read."""
    if encoding == "quoted-printable":
        return binascii.a2b_qp(data)
    if encoding == "base64":
        # A run that ends one character into a quantum holds no further byte.
        runs = data.translate(None, _NOT_BASE64).split(b"=")
        whole = (run[:-1] if len(run) % 4 == 1 else run for run in runs if run)
        return b"".join(binascii.a2b_base64(run + b"==") for run in whole)
    return data


def decode_field(value: str) -> str:
    """A header field's value as one line of text, with RFC 2047 words decoded."""
    value = value[:MAX_RAW_CHARACTERS]
    if "=?" in value or not value.isascii():
        value = _decode_words(value)
    return " ".join(value.split())[:MAX_FIELD_CHARACTERS]


def _decode_words(value: str) -> str:
    # As escapes, 8-bit bytes cannot be mistaken for line ends or spaces by the library.
    line = b" ".join(value.encode("latin-1").split()).decode("ascii", "surrogateescape")
    pieces = re.split(r"([\udc80-\udcff]+)", line)
    return "".join(map(_decode_piece, pieces))


def _decode_piece(piece: str) -> str:
    if not piece.isascii():
        return decode_text(piece.encode("ascii", "surrogateescape"), "")
    try:
        words = decode_header(piece)
    except HeaderParseError:
        return piece
    return "".join(
        word if isinstance(word, str) else decode_text(word, (charset or "").partition("*")[0])
        for word, charset in words
    )


def address_in(value: str) -> str:
    """The first address in a raw field, in lower case. A display name cannot pose as one."""
    value = value[:MAX_FIELD_CHARACTERS]
    if '"' in value:
        value = _QUOTED.sub(" ", value)
    if "(" in value:
        value = re.sub(r"\([^()]*\)", " ", value)
    if match := _ADDRESS.search(value):
        found = match[1]
    else:
        found = match[0] if (match := _BARE_ADDRESS.search(value)) else ""
    return "".join(found.encode("latin-1").decode("utf-8", "replace").lower().split())[:254]
