"""A message's bytes and its envelope's, as they are on the wire."""

import numpy as np


def with_crlf(data: bytes) -> bytes:
    """Data in which every line end is CRLF, and CR occurs nowhere else."""
    if b"\r" not in data:
        return data.replace(b"\n", b"\r\n")
    codes = np.frombuffer(data, np.uint8)
    paired = (codes[:-1] == 13).tobytes() == (codes[1:] == 10).tobytes()
    if paired and not data.startswith(b"\n") and not data.endswith(b"\r"):
        return data
    return data.replace(b"\r\n", b"\n").replace(b"\r", b" ").replace(b"\n", b"\r\n")


def to_bytes(text: str) -> bytes:
    """The bytes that an envelope string was read from, valid UTF-8 or not."""
    return text.encode("utf-8", "surrogateescape")


def to_text(data: bytes) -> str:
    return data.decode("utf-8", "surrogateescape")
