"""Splits text into words, punctuation runs and other small pieces."""

import re
import unicodedata
from itertools import islice

MAX_WORD_LENGTH = 24
LONG_WORD = "(long)"

_CJK = "\u3040-\u30ff\u3400-\u4dbf\u4e00-\u9fff\uac00-\ud7af\uf900-\ufaff\U00020000-\U0003134f"
# Vowel signs and accents belong to a word, though `\w` leaves them out.
_MARKS = "\u0300-\u036f\u05b0-\u05bd\u064b-\u065f\u0900-\u0963\u0981-\u0df3"
_LETTERS = rf"(?:[^\W_{_CJK}]|[{_MARKS}])++"
_WORD = re.compile(rf"[{_CJK}]|[$€£¥₹₽₩]?{_LETTERS}(?:['.-]{_LETTERS})*+[!%]?")
_ASCII_WORD = re.compile(r"[$a-z0-9](?:(?<!\$)|(?=[a-z0-9]))[a-z0-9]*+(?:['.-][a-z0-9]++)*+[!%]?")
_PUNCTUATION = re.compile(r"([^\w\s]{1,3})[^\w\s]*+")
_INVISIBLE = re.compile("[\u00ad\u034f\u200b-\u200f\u202a-\u202e\u2060-\u2064\ufeff]+")
_SYMBOL_RUN = re.compile(r"([^\w\s]{12})[^\w\s]++")
_SHAPES = str.maketrans(
    "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789", "A" * 26 + "a" * 26 + "9" * 10
)
_REPEAT = re.compile(r"(.)(?=\1)")


def normalise(text: str) -> str:
    """Text as it reads: no invisible characters, and ornamental letters made plain."""
    if text.isascii():
        return text
    # Normalising is quadratic in a run of combining marks, so the runs are cut first.
    text = _SYMBOL_RUN.sub(r"\1", _INVISIBLE.sub("", text))
    return unicodedata.normalize("NFKC", text).replace("\u2019", "'")


def words(text: str, limit: int) -> list[str]:
    """The first `limit` distinct words of normalised text, in lower case."""
    text = text.lower()
    found = dict.fromkeys((_ASCII_WORD if text.isascii() else _WORD).findall(text))
    if found and max(map(len, found)) > MAX_WORD_LENGTH:
        found = dict.fromkeys([w if len(w) <= MAX_WORD_LENGTH else LONG_WORD for w in found])
    return list(islice(found, limit))


def opening(text: str, limit: int) -> tuple[list[str], str]:
    """The first `limit` distinct words of a long text, and the stretch that was read for them."""
    found: dict[str, None] = {}
    read: list[str] = []
    pieces = list(dict.fromkeys(text.split()))
    step = limit + limit // 4
    for start in range(0, len(pieces), step):
        stretch = normalise(" ".join(pieces[start : start + step]))
        read.append(stretch)
        found.update(dict.fromkeys(words(stretch, limit)))
        if len(found) >= limit:
            break
    return list(islice(found, limit)), " ".join(read)


def punctuation(text: str, limit: int) -> list[str]:
    """The first `limit` distinct runs of punctuation, each cut to three characters."""
    return list(islice(dict.fromkeys(_PUNCTUATION.findall(text)), limit))


def shape(text: str) -> str:
    """Text with each run of capitals, small letters or digits reduced to A, a or 9."""
    return _REPEAT.sub("", text.translate(_SHAPES))


def grams(text: str) -> dict[str, None]:
    """The distinct runs of four characters, with case kept."""
    return {text[start : start + 4]: None for start in range(len(text) - 3)}


def suffixes(domain: str) -> list[str]:
    """A domain's last label, its last two, and its last three."""
    labels = domain[-100:].rsplit(".", 3)[-3:] if domain else []
    return [".".join(labels[-count:]) for count in range(1, len(labels) + 1)]
