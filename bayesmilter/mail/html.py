"""The text that a reader sees in an HTML part, found in time linear in its length."""

import re
from html import unescape
from itertools import islice, repeat
from typing import NamedTuple

MAX_HIDDEN_ELEMENTS = 200

_UNSEEN = re.compile(
    r"<(?:!--.*?(?:-->|\Z)|(script|style)\b.*?(?:</\1\s{0,9}>|(?=<body)|\Z))",
    re.DOTALL | re.IGNORECASE,
)
_TAG = re.compile(r"<(?:/?([a-zA-Z][a-zA-Z0-9:]*+)|[!?/])[^<>]*+>")
# Patterns that open with fixed text are found far faster than one with alternatives.
_HIDING = [
    re.compile(r"display\s{0,3}:\s{0,3}none"),
    re.compile(r"visibility\s{0,3}:\s{0,3}hidden"),
    re.compile(r"hidden(?<=\shidden)[\s>=]"),
    re.compile(r"opacity\s{0,3}:\s{0,3}0(?![.\d])"),
    re.compile(r"font-size\s{0,3}:\s{0,3}(?:0(?![.\d])|1p[xt])"),
]
_LONG_ENTITY = re.compile(r"&#(?=[0-9]{9})0*([0-9]{1,8})[0-9]*")
_INLINE_NAMES = "a abbr b big code em font i mark s small span strike strong sub sup tt u wbr"
_INLINE = dict.fromkeys([None, *_INLINE_NAMES.split(), *_INLINE_NAMES.upper().split()], "")
_VOID = frozenset({"img", "br", "hr", "input", "meta", "link", "area", "col", "wbr"})


class Page(NamedTuple):
    text: str
    tags: list[str]
    hides_text: bool


def render(html: str) -> Page:
    """Drops markup and hidden elements. An inline tag or a comment does not split a word."""
    html = _UNSEEN.sub("", html)
    shown = _without_hidden(html)
    pieces = _TAG.split(shown)
    names = pieces[1::2]
    pieces[1::2] = map(_INLINE.get, names, repeat("\n"))
    text = "".join(pieces).replace("&nbsp;", " ")
    if "&" in text:
        text = unescape(_LONG_ENTITY.sub(r"&#\1", text))
    tags = [name.lower()[:20] for name in dict.fromkeys(names) if name]
    return Page(text, tags, len(shown) < len(html))


def _without_hidden(html: str) -> str:
    # This lower case keeps every character in its place.
    lowered = html.encode("ascii", "replace").lower().decode()
    hints = [
        hint for each in _HIDING for hint in islice(each.finditer(lowered), MAX_HIDDEN_ELEMENTS)
    ]
    kept: list[str] = []
    done = position = 0
    for hint in sorted(hints, key=re.Match.start):
        if hint.start() < position:
            continue
        opening = html.rfind("<", position, hint.start())
        position = hint.end()
        tag = _TAG.match(html, opening) if opening >= 0 else None
        if not tag or not tag[1] or tag.end() < position or tag[1].lower() in _VOID:
            continue
        # Layouts zero the font size of a wrapper and set it again inside: look only up to there.
        position = _element_end(html, tag, stop_at="font-size" if hint[0][0] == "f" else None)
        kept.append(html[done : tag.start()])
        done = position
    return "".join(kept) + html[done:]


def _element_end(html: str, opening: re.Match[str], stop_at: str | None) -> int:
    name, depth = opening[1].lower(), 1
    for tag in _TAG.finditer(html, opening.end()):
        if stop_at and stop_at in tag[0].lower():
            return tag.start()
        if tag[1] and tag[1].lower() == name:
            depth += -1 if tag[0][1] == "/" else 1
            if depth == 0:
                return tag.end()
    return len(html)
