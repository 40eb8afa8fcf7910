"""Reads the CSS declarations that decide whether text can be seen, and drops the rest."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

# The public wrapper keeps only a property's last value, though a browser may ignore that one.
from turbohtml._html import css_parse_declarations

from bayesmilter.mail.html.values import (
    NORMAL_FONT_PIXELS,
    SMALLEST_PIXELS,
    Length,
    colour,
    length,
    pixels,
)
from bayesmilter.mail.remembering import remembering

Style = dict[str, Any]
"""Values by property. None stands for one that we cannot work out, which hides nothing."""
_Items = tuple[tuple[str, Any], ...]

INHERIT = "inherit"
CLEAR = (0.0, 0.0, 0.0, 0.0)

_ESCAPE = re.compile(r"\\(?:([0-9a-f]{1,6})\s?|(.))")
_WORD = re.compile(r"(?:[^\s(/]++|\([^)]*+\)?)+")
_NUMBER = re.compile(r"-?[\d.]{1,20}")
_COMPUTED = re.compile(r"\b(?:var|calc|min|max|clamp|env|attr)\(|^(?:initial|revert)")
_DISPLAYS = re.compile(
    r"none|contents|list-item|flow-root|ruby|(?:block|inline)(?: [a-z -]{1,30})?|(?:inline-)?"
    r"(?:block|flex|grid|table)|-webkit-(?:inline-)?(?:box|flex)"
    r"|table-(?:cell|caption|row|(?:row|header|footer)-group)"
)
_FONT_SIZES = re.compile(r"(?:x{1,3}-)?(?:small|large)|medium")
_PLACEMENT = re.compile(r"none|(?:no-)?repeat.*|top|bottom|left|right|center|scroll|[\d.].{0,4}")


@dataclass(frozen=True, slots=True, eq=False)
class Block:
    """The declarations of one rule or one style attribute. Like ones are mostly one object."""

    normal: Style
    important: Style


def block_of(normal: Style, important: Style | None = None) -> Block:
    return _block(tuple(normal.items()), tuple(important.items()) if important else ())


@lru_cache(maxsize=1024)
def _block(normal: _Items, important: _Items) -> Block:
    return Block(dict(normal), dict(important))


@remembering(2048, longest=1000)
def read_block(text: str) -> Block:
    styles: tuple[Style, Style] = {}, {}
    for declaration in css_parse_declarations(text):
        if (name := declaration[0]) in _READERS:
            read = _cached_declaration if len(value := declaration[1]) < 200 else _declaration
            styles[declaration[2]].update(read(name, value))
        elif name == "all":
            styles[declaration[2]].update(dict.fromkeys(_EVERY_PROPERTY))
    return block_of(*styles)


def _declaration(name: str, value: str) -> Style:
    value = _ESCAPE.sub(_unescaped, value.lower()).lower()
    properties, reader = _READERS[name]
    if value in (INHERIT, "unset"):
        inherited = properties[0] in ("color", "font-size", "visibility")
        return dict.fromkeys(properties, INHERIT if inherited else None)
    if _COMPUTED.search(value):
        return dict.fromkeys(properties)
    try:
        return dict(zip(properties, reader(value), strict=True))
    except ValueError:
        return {}


_cached_declaration = lru_cache(maxsize=1024)(_declaration)


def _unescaped(match: re.Match[str]) -> str:
    return match[2] or chr(min(int(match[1], 16), 0xFFFD))


def _one_of(pattern: str | re.Pattern[str]) -> Callable[[str], list[Any]]:
    def read(value: str) -> list[Any]:
        if not re.fullmatch(pattern, value):
            raise ValueError(value)
        return [value]

    return read


def _distance(value: str) -> list[Any]:
    return [pixels(value) if value[-1:].isdigit() or _NUMBER.match(value) else None]


def _extent(value: str) -> list[Any]:
    [found] = _distance(value)
    if found is not None and found < 0:
        raise ValueError(value)
    return [found]


def _room(value: str) -> list[Any]:
    return [_as_room(*_extent(value))]


def _as_room(size: float | None) -> float | None:
    """All sizes that leave room for text are alike, which makes more blocks equal."""
    return size and min(size, SMALLEST_PIXELS)


def _margin_top(value: str) -> list[Any]:
    return [(_distance(value)[0] or 0) < 0]


def _margin(value: str) -> list[Any]:
    top, _, left = _sides(value)
    return [(top or 0) < 0, left]


def _padding(value: str) -> list[Any]:
    _, bottom, left = _sides(value)
    return [_as_room(bottom), left]


def _sides(value: str) -> list[Any]:
    """The top, bottom and left of a margin or a padding."""
    sides = [_distance(word)[0] for word in value.split()[:5]]
    if not 1 <= len(sides) <= 4:
        raise ValueError(value)
    bottom, left = ((0, 0), (0, 1), (2, 1), (2, 3))[len(sides) - 1]
    return [sides[0], sides[bottom], sides[left]]


def _opacity(value: str) -> list[Any]:
    if not _NUMBER.fullmatch(value.removesuffix("%")):
        raise ValueError(value)
    return [sum(length(value))]


def _filter(value: str) -> list[Any]:
    """Its opacity, and whether it does anything else."""
    match = re.fullmatch(r"opacity\((.*)\)", value)
    return [*_opacity(match[1].strip()), False] if match else [None, value != "none"]


def _font_size(value: str) -> list[Any]:
    if _FONT_SIZES.fullmatch(value):
        return [Length(NORMAL_FONT_PIXELS)]
    if value in ("smaller", "larger"):
        return [Length(share=1.2 if value == "larger" else 1 / 1.2)]
    if min(size := length(value)) < 0:
        raise ValueError(value)
    return [size]


def _font(value: str) -> list[Any]:
    # The size comes before the family, and after a weight that may be a number too.
    for word in _WORD.findall(value[:200])[:-1]:
        if (
            word == "0"
            or _FONT_SIZES.fullmatch(word)
            or (_NUMBER.match(word) and not word.isdigit())
        ):
            return _font_size(word)
    return [None]


def _colour(value: str) -> list[Any]:
    return [INHERIT if value == "currentcolor" else colour(value)]


def _background(value: str) -> list[Any]:
    """Its colour, and whether it has a picture."""
    words = [word for word in _WORD.findall(value[:200]) if not _PLACEMENT.fullmatch(word)]
    found = colour(words[0]) if words else CLEAR
    return [found, len(words) > 1 or len(value) > 200 or found is None]


def _is_set(value: str) -> list[Any]:
    return [value not in ("none", "normal", "0", "1")]


def _clips_all(value: str) -> list[Any]:
    numbers = [float(number) for number in _NUMBER.findall(value[:200])]
    if value.startswith("rect(") and len(numbers) == 4:
        top, right, bottom, left = numbers
        return [bottom - top <= 1 or right - left <= 1]
    if value.startswith("inset(") and len(numbers) == 1:
        return ["%" in value and numbers[0] >= 50]
    return [value.startswith("circle(") and numbers[:1] == [0]]


def _transform(value: str) -> list[Any]:
    """Whether it shrinks the element to nothing, how far right it moves it, and if it scales it."""
    moved = re.fullmatch(r"translatex?\(([^,)]*).*", value)
    shrunk = re.fullmatch(r"scale[xy]?\(0(?:\.0\d*)?(?:,[ \d.]*)?\)", value)
    return [bool(shrunk), pixels(moved[1].strip()) if moved else None, "scale" in value]


_overflow = _one_of("(?:(?:visible|hidden|clip|scroll|auto) ?){1,2}")
_DISTANCES = ("left", "right", "top", "margin-left", "text-indent")
_ROOMS = ("height", "max-height", "min-height", "width", "max-width", "min-width", "padding-bottom")
_READERS: dict[str, tuple[tuple[str, ...], Callable[[str], list[Any]]]] = {
    **{name: ((name,), _distance) for name in _DISTANCES},
    **{name: ((name,), _room) for name in _ROOMS},
    "padding-left": (("padding-left",), _extent),
    "margin-top": (("pulled-up",), _margin_top),
    **dict.fromkeys(("overflow", "overflow-x", "overflow-y"), (("overflow",), _overflow)),
    **{name: ((name,), _clips_all) for name in ("clip", "clip-path")},
    "display": (("display",), _one_of(_DISPLAYS)),
    "visibility": (("visibility",), _one_of("visible|hidden|collapse")),
    "content-visibility": (("content-visibility",), _one_of("visible|hidden|auto")),
    "position": (("position",), _one_of("static|relative|absolute|fixed|sticky")),
    "float": (("float",), _is_set),
    "opacity": (("opacity",), _opacity),
    **dict.fromkeys(("animation", "animation-name"), (("animated",), _is_set)),
    "filter": (("filter", "filtered"), _filter),
    "transform": (("shrunk", "moved", "scaled"), _transform),
    "margin": (("pulled-up", "margin-left"), _margin),
    "padding": (("padding-bottom", "padding-left"), _padding),
    "font-size": (("font-size",), _font_size),
    "font": (("font-size",), _font),
    "color": (("color",), _colour),
    "-webkit-text-fill-color": (("fill",), lambda value: [colour(value)]),
    "background": (("background-color", "background-image"), _background),
    "background-color": (("background-color",), lambda value: [colour(value)]),
    "background-image": (("background-image",), _is_set),
    **{
        name: ((name,), _is_set)
        for name in ("text-shadow", "-webkit-text-stroke", "mix-blend-mode", "zoom")
    },
    "box-shadow": (("inner-shadow",), lambda value: ["inset" in value]),
}
_EVERY_PROPERTY = tuple(name for names, _ in _READERS.values() for name in names)
