"""Splits text into words, punctuation runs and other small pieces."""

import re
import unicodedata
from itertools import compress
from operator import ne
from string import ascii_lowercase, ascii_uppercase, digits

MAX_WORD_LENGTH = 24
LONG_WORD = "(long)"
STEP = 600
"""A long text is read this many words at a time, until it has given enough."""

_CJK = "\u3040-\u30ff\u3400-\u4dbf\u4e00-\u9fff\uac00-\ud7af\uf900-\ufaff\U00020000-\U0003134f"
# Vowel signs and accents belong to a word, though `\w` leaves them out.
_MARKS = "\u0300-\u036f\u05b0-\u05bd\u064b-\u065f\u0900-\u0963\u0981-\u0df3"
_LETTERS = rf"(?>[^\W_{_CJK}]++|[{_MARKS}]++)++"
# In both patterns, `(?= )` only offers a quicker way to match the commonest words.
_WORD = re.compile(
    rf"[a-z0-9]++(?= )|(?! )(?:[{_CJK}]|[$€£¥₹₽₩]?{_LETTERS}(?>['.-]{_LETTERS})*+[!%]?)"
)
_ASCII_WORD = re.compile(r"[$a-z0-9][a-z0-9]*+(?<!\$)(?:(?= )|(?>['.-][a-z0-9]++)*+[!%]?)")
# A pattern that opens with one plain character class is searched for several times faster.
_PUNCTUATION = re.compile(r"([^\w\s][^\w\s]{0,2})[^\w\s]*+")
_SIGN = r"[\0-\x08\x0e-\x1b!-/:-@\[-^`{-\x7f]"
_ASCII_PUNCTUATION = re.compile(f"({_SIGN}{_SIGN}{{0,2}}){_SIGN}*+")
_INVISIBLE = re.compile("[\u00ad\u034f\u200b-\u200f\u202a-\u202e\u2060-\u2064\ufeff]")
# The two half-width sound marks count as letters, but normalise to combining marks.
_SYMBOL = r"(?:[^\w\s]|[\uff9e\uff9f])"
_SYMBOL_RUN = re.compile(rf"({_SYMBOL}{{12}}){_SYMBOL}+")
_SHAPES = bytes.maketrans(
    (ascii_uppercase + ascii_lowercase + digits).encode(), b"A" * 26 + b"a" * 26 + b"9" * 10
)


def normalise(text: str) -> str:
    """Text as it reads: no invisible characters, and ornamental letters made plain."""
    if text.isascii():
        return text
    # Normalising is quadratic in a run of combining marks, so the runs are cut first.
    text = _SYMBOL_RUN.sub(r"\1", _INVISIBLE.sub("", text))
    return unicodedata.normalize("NFKC", text).replace("\u2019", "'")


def words(text: str, limit: int) -> list[str]:
    """The first `limit` distinct words of normalised text, in lower case."""
    return list(dict.fromkeys(_all_words(text)))[:limit]


def opening(text: str, limit: int) -> tuple[list[str], str]:
    """The first `limit` distinct words of a long text, and the stretch that was read for them."""
    found: dict[str, None] = {}
    read: list[str] = []
    while text and len(found) < limit:
        pieces = text.split(None, STEP)
        text = pieces.pop() if len(pieces) > STEP else ""
        read.append(normalise(" ".join(dict.fromkeys(pieces))))
        found |= dict.fromkeys(_all_words(read[-1]))
    return list(found)[:limit], " ".join(read)


def _all_words(text: str) -> list[str]:
    text = text.lower()
    found: list[str] = (_ASCII_WORD if text.isascii() else _WORD).findall(text)
    if len(text) > MAX_WORD_LENGTH and found and max(map(len, found)) > MAX_WORD_LENGTH:
        return [word if len(word) <= MAX_WORD_LENGTH else LONG_WORD for word in found]
    return found


def punctuation(text: str, limit: int) -> list[str]:
    """The first `limit` distinct runs of punctuation, each cut to three characters."""
    pattern = _ASCII_PUNCTUATION if text.isascii() else _PUNCTUATION
    return list(dict.fromkeys(pattern.findall(text)))[:limit]


def shape(text: str) -> str:
    """A line with each run of capitals, small letters or digits reduced to A, a or 9."""
    kinds = (
        text.encode("utf-8", "surrogatepass").translate(_SHAPES).decode("utf-8", "surrogatepass")
    )
    return "".join(compress(kinds, map(ne, kinds, "\n" + kinds)))


def grams(text: str) -> dict[str, None]:
    """The distinct runs of four characters, with case kept."""
    return dict.fromkeys(map("".join, zip(text, text[1:], text[2:], text[3:], strict=False)))


def suffixes(domain: str) -> list[str]:
    """A domain's last label, its last two, and its last three."""
    found: list[str] = []
    for label in domain[-100:].rsplit(".", 3)[:-4:-1] if domain else ():
        found.append(f"{label}.{found[-1]}" if found else label)
    return found
