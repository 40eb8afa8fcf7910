"""How an element looks, given its style and the look of its parent. Nothing is laid out."""

from typing import NamedTuple

from bayesmilter.mail.html.declarations import CLEAR, INHERIT, Style
from bayesmilter.mail.html.values import NORMAL_FONT_PIXELS, SMALLEST_PIXELS, Colour, blend

FAINTEST = 0.08
"""The least opacity, and the least difference from the background, at which text can be read."""
OFF_LEFT, OFF_RIGHT, OFF_TOP = -900, 4000, -900

_INLINE = ("inline", "contents", "ruby")
_EFFECTS = ("text-shadow", "-webkit-text-stroke", "mix-blend-mode", "zoom", "filtered", "scaled")
_OUT_OF_FLOW = ("absolute", "fixed")


class Look(NamedTuple):
    """What an element's content inherits. A colour of None is unknown."""

    font_pixels: float = NORMAL_FONT_PIXELS
    colour: Colour | None = (0, 0, 0, 1)
    backdrop: Colour | None = (1, 1, 1, 1)
    opacity: float = 1
    visible: bool = True
    has_effects: bool = False
    """A shadow, a filter or the like, with which text of any size and colour may be readable."""
    cut_off: bool = False
    left: float = 0
    top: float = 0
    indent: float = 0

    def shows_pictures(self) -> bool:
        on_screen = OFF_LEFT < self.left < OFF_RIGHT and self.top > OFF_TOP
        return self.visible and on_screen and not self.cut_off

    def shows_text(self) -> bool:
        if not self.font_pixels or self.left + self.indent <= OFF_LEFT:
            return False
        legible = self.has_effects or (self.font_pixels >= SMALLEST_PIXELS and self._stands_out())
        return legible and self.shows_pictures()

    def _stands_out(self) -> bool:
        if self.colour is None or self.backdrop is None:
            return True
        (red, green, blue, opacity), under = self.colour, self.backdrop
        difference = max(abs(red - under[0]), abs(green - under[1]), abs(blue - under[2]))
        return difference * opacity >= FAINTEST


def starts_a_line(style: Style) -> bool:
    display = style.get("display") or "inline"
    if display == "none":
        return False
    in_line = display in _INLINE or "inline" in display
    return not in_line or bool(style.get("float")) or style.get("position") in _OUT_OF_FLOW


def may_lie_under_text(style: Style) -> bool:
    painted = style.get("background-image") or style.get("background-color", CLEAR) != CLEAR
    return style.get("position") in _OUT_OF_FLOW and bool(painted or "picture" in style)


def look_of(style: Style, parent: Look) -> Look | None:
    """None if nothing inside the element can be shown, whatever its own style."""
    position = style.get("position")
    is_box = (style.get("display") or "inline") not in _INLINE or starts_a_line(style)
    opacity = parent.opacity
    for name in ("opacity", "filter"):
        if style.get(name) is not None and not style.get("animated"):
            opacity *= min(style[name], 1)
    if style.get("display") == "none" or opacity < FAINTEST or style.get("clip-path"):
        return None
    if is_box and (style.get("shrunk") or style.get("content-visibility") == "hidden"):
        return None
    if position in _OUT_OF_FLOW and style.get("clip"):
        return None

    left, top = (0.0, 0.0) if position == "fixed" else (parent.left, parent.top)
    left += (style.get("margin-left") or 0) + (style.get("padding-left") or 0)
    left += (style.get("moved") or 0) if is_box else 0
    if position and position != "static":
        left += style.get("left") or -(style.get("right") or 0)
        top += style.get("top") or 0
    cut_off = parent.cut_off and position not in _OUT_OF_FLOW
    visibility = style.get("visibility", INHERIT)
    return Look(
        _font_pixels(style, parent),
        _colour(style, parent),
        _backdrop(style, parent),
        opacity,
        parent.visible if visibility == INHERIT else visibility in ("visible", None),
        parent.has_effects or any(map(style.get, _EFFECTS)),
        cut_off or (is_box and _has_no_room(style)),
        left,
        top,
        (style.get("text-indent", parent.indent) or 0) if is_box else parent.indent,
    )


def _font_pixels(style: Style, parent: Look) -> float:
    size = style.get("font-size", INHERIT)
    if size == INHERIT:
        return parent.font_pixels
    return NORMAL_FONT_PIXELS if size is None else size.pixels + size.share * parent.font_pixels


def _colour(style: Style, parent: Look) -> Colour | None:
    found = style.get("fill", style.get("color", INHERIT))
    return parent.colour if found == INHERIT else found


def _backdrop(style: Style, parent: Look) -> Colour | None:
    if style.get("background-image") or style.get("inner-shadow"):
        return None
    # What has been moved may lie over anything.
    moved = style.get("position") in _OUT_OF_FLOW or style.get("top")
    own = style.get("background-color", CLEAR)
    return blend(own, None if moved or style.get("pulled-up") else parent.backdrop)


def _has_no_room(style: Style) -> bool:
    """Whether the box is too small for text, and cuts off what overflows."""
    if (style.get("overflow") or "visible") == "visible" or "table" in (style.get("display") or ""):
        return False
    for side, padding in (("height", "padding-bottom"), ("width", "padding-left")):
        limits = [style[name] for name in (side, f"max-{side}") if style.get(name) is not None]
        room = (style.get(f"min-{side}") or 0) + (style.get(padding) or 0)
        if limits and max(min(limits), room) < SMALLEST_PIXELS:
            return True
    return False


def revealing(style: Style) -> Style:
    """The part of a style that can only make more text readable."""
    kept: Style = {}
    for name, value in style.items():
        if name in ("color", "fill", "background-color", "left", "margin-left", "text-indent"):
            kept[name] = None
        elif name in ("display", "visibility", "overflow"):
            if value not in ("none", "hidden", "collapse", "clip", INHERIT):
                kept[name] = value
        elif name in ("opacity", "font-size", "height", "max-height", "width", "max-width"):
            if value not in (0, (0, 0), INHERIT):
                kept[name] = None
        elif name in ("background-image", *_EFFECTS) and value:
            kept[name] = value
    return kept
