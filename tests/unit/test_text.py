"""From bytes to text, and from text to the words that it reads as."""

import base64
import encodings.aliases
import random
import sys
import unicodedata

import pytest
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


def combining():
    """Every character that normalises to a mark which has to be sorted among its neighbours."""
    everything = map(chr, range(min(sys.maxunicode, 0x1FFFF)))
    return [c for c in everything if unicodedata.combining(unicodedata.normalize("NFKD", c)[0])]


@pytest.mark.parametrize("place", ["body", "subject", "author", "extra"])
def test_no_long_run_of_marks_is_normalised(place, monkeypatch):
    """Normalising sorts each run of marks, in quadratic time."""
    marks, normalize, runs = combining(), unicodedata.normalize, []
    known = set(marks)

    def watched(form, value):
        runs.extend(map(len, "".join(c if c in known else " " for c in value).split()))
        return normalize(form, value)

    monkeypatch.setattr(unicodedata, "normalize", watched)
    for run in ("\uff9e" * 500, "\u0301\uff9e" * 250, "\u0301\u200b\u0316" * 200, "".join(marks)):
        value = f"Cc: a{run}\n" if place == "extra" else f"a{run}"
        tokens(message(**{place: value}))
    assert 0 < max(runs) <= 30
