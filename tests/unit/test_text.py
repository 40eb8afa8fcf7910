"""From bytes to text, and from text to the words that it reads as."""

import base64
import encodings.aliases
import random

import webencodings

from bayesmilter.learning import read_stored
from bayesmilter.mail import text
from tests.lab.mail import message

LABELS = sorted({*webencodings.LABELS, *encodings.aliases.aliases.values(), *text._MAIL_CODECS})
SHIFTS = [
    *(b"\x1b.J", b"\x1b.A", b"\x1bN", b"\x1b$B", b"\x1b$(D", b"\x1b$)C", b"\x1b(I", b"\x1b", b"a"),
    *(b"\x0e", b"\x0f", b"~{", b"+2AA", b"\xff\xfe", b"\x00\xd8", b"\x81\x30", b"\x8f", b"\\u"),
]


def tokens(content):
    return read_stored(content, b"").features.texts()


def test_no_charset_raises():
    chance = random.Random(0)
    for label in LABELS:
        samples = [b"".join(chance.choices(SHIFTS, k=6)) for _ in range(20)]
        for data in [b"\x1b.J\x1bNa", chance.randbytes(50), *samples]:
            assert isinstance(text.decode_text(data, label), str)
            word = f"=?{label}?b?{base64.b64encode(data).decode()}?="
            assert text.decode_field(f"{word} end").endswith("end")


def test_a_subject_that_breaks_a_codec_costs_only_itself():
    assert "marigold" in tokens(message("marigold", "=?iso-2022-jp-2?q?=1B.J=1BNa?="))
