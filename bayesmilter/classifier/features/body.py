"""Tokens from the MIME parts: the words that a reader sees, and how the message is built."""

import re
import zlib
from itertools import islice

from bayesmilter.classifier.features.header import Family
from bayesmilter.classifier.features.words import opening, punctuation, suffixes
from bayesmilter.mail.html import render
from bayesmilter.mail.mime import Part

MAX_WORDS = 300
MIN_DIGEST_WORDS = 8

_HOST = re.compile(r"://(?:[^\s/@<>\"']{0,100}+@)?([\w.%-]{1,200})")
_EXTENSION = re.compile(r"\.(\w{1,10})\Z")
_LABEL = re.compile(r"[\w.:-]+")


def body_tokens(parts: list[Part]) -> tuple[list[str], list[Family], list[str]]:
    """The words, the tokens for structure, and a digest of the words."""
    pages, plain, tags = [], [], []
    for part in parts:
        if part.content_type == "text/html":
            page = render(part.text)
            pages.append(page.text)
            tags += ["(hidden text)"] * page.hides_text + page.tags
        elif part.text:
            plain.append(part.text)
    # HTML comes first because it is what most readers are shown.
    words, stretch = opening("\n".join(pages + plain), MAX_WORDS)
    structure: list[Family] = [
        ("url:", _hosts(parts)),
        ("html:", list(dict.fromkeys(tags))[:30]),
        ("punctuation:", punctuation(stretch, 30)),
        ("mime:", _build(parts)),
    ]
    digest = zlib.crc32(" ".join(words).encode("utf-8", "replace"))
    return words, structure, [f"{digest:08x}"] if len(words) >= MIN_DIGEST_WORDS else []


def _hosts(parts: list[Part]) -> list[str]:
    found = dict.fromkeys([host for part in parts for host in _HOST.findall(part.text)])
    names: dict[str, None] = {}
    for host in islice(found, 30):
        host = host.lower().rstrip(".")
        numeric = host.rpartition(".")[2].isdigit()
        names.update(dict.fromkeys(["(address)", host] if numeric else suffixes(host)))
    return list(islice(names, 30))


def _build(parts: list[Part]) -> list[str]:
    found: dict[str, None] = {}
    for part in parts[:100]:
        found[part.content_type] = None
        if charset := _LABEL.match(part.charset):
            found[f"charset={charset[0]}"] = None
        if encoding := _LABEL.match(part.encoding):
            found[f"encoding={encoding[0]}"] = None
        if part.filename and (extension := _EXTENSION.search(part.filename[-11:].lower())):
            found[f"file=.{extension[1]}"] = None
    return list(islice(found, 20))
