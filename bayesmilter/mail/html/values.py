"""CSS lengths and colours. Each function raises ValueError for what a browser would ignore."""

import re
from functools import lru_cache
from typing import NamedTuple

NORMAL_FONT_PIXELS = 16.0
SCREEN_PIXELS = 1024.0
SMALLEST_PIXELS = 3.5
"""Smaller letters, and text in a smaller box, cannot be read."""

_LENGTH = re.compile(r"([+-]?(?:\d{1,30}(?:\.\d{1,30})?|\.\d{1,30})(?:e[+-]?\d\d?)?)([a-z]{0,4}|%)")
_PIXELS = {
    **{"": 1, "px": 1, "pt": 4 / 3, "pc": 16, "in": 96, "cm": 37.8, "mm": 3.78, "q": 0.945},
    **dict.fromkeys(("vw", "vh", "vmin", "vmax"), SCREEN_PIXELS / 100),
    "rem": NORMAL_FONT_PIXELS,
}
_SHARES = {"em": 1, "ex": 0.5, "ch": 0.5, "lh": 1.2, "%": 0.01}
_HEX_DIGITS = re.compile(r"[0-9a-f]{6}")

Colour = tuple[float, float, float, float]
"""Red, green, blue and opacity, each from 0 to 1."""


class Length(NamedTuple):
    """So many pixels, plus a share of some other length."""

    pixels: float = 0
    share: float = 0


def length(value: str) -> Length:
    if match := _LENGTH.fullmatch(value):
        number, unit = float(match[1]), match[2]
        if unit in _PIXELS:
            return Length(pixels=number * _PIXELS[unit])
        if unit in _SHARES:
            return Length(share=number * _SHARES[unit])
    raise ValueError(value)


def pixels(value: str) -> float:
    """Roughly, since nothing is laid out."""
    found = length(value)
    return found.pixels + found.share * (SCREEN_PIXELS if "%" in value else NORMAL_FONT_PIXELS)


def colour(value: str) -> Colour | None:
    """None for a colour that we cannot work out. Six bare digits are a colour in old pages."""
    return _colour(value[:100])


@lru_cache(maxsize=1024)
def _colour(value: str) -> Colour | None:
    from tinycss2.color4 import Color, parse_color

    found = parse_color(f"#{value}" if _HEX_DIGITS.fullmatch(value) else value)
    if not isinstance(found, Color) or found.space not in ("srgb", "hsl", "hwb"):
        return None
    red, green, blue = (min(max(part or 0, 0), 1) for part in found.to("srgb").coordinates)
    return red, green, blue, found.alpha


def blend(top: Colour | None, under: Colour | None) -> Colour | None:
    """What is seen where one colour is painted over another."""
    if top is None or top[3] == 1:
        return top
    if under is None or top[3] == 0:
        return under
    red, green, blue = (top[n] * top[3] + under[n] * (1 - top[3]) for n in range(3))
    return red, green, blue, 1
