"""What the walk over a page needs to know of an element, given its styles and its parent's box.

Pages are mostly tables of like cells, and mail mostly comes from a few templates, so boxes are
remembered. They and the blocks are compared by identity, which makes a look-up cheap.
"""

from dataclasses import dataclass
from functools import lru_cache

from bayesmilter.mail.html.declarations import Block, Style
from bayesmilter.mail.html.look import Look, look_of, may_lie_under_text, starts_a_line

MAX_REMEMBERED_BLOCKS = 4
"""From style sheets, for one element. A remembered box keeps its blocks in memory."""


@dataclass(slots=True, eq=False)
class Box:
    """`is_layer` means that it may lie under other elements' text."""

    look: Look
    shows_text: bool
    starts_a_line: bool
    is_layer: bool
    is_outdented: bool


@lru_cache(maxsize=1024)
def box_of(look: Look, starts_a_line: bool = False, is_layer: bool = False) -> Box:
    return Box(look, look.shows_text(), starts_a_line, is_layer, look.indent < 0)


def box_within(outer: Box, *blocks: Block) -> Box | None:
    """The weakest block comes first. None if nothing inside the element can be shown."""
    style: Style = {}
    for block in blocks:
        style |= block.normal
    for block in blocks:
        style |= block.important
    look = look_of(style, outer.look) if len(style) > ("display" in style) else outer.look
    if look is None or style.get("display") == "none":
        return None
    return box_of(look, starts_a_line(style), "position" in style and may_lie_under_text(style))


remembered_box_within = lru_cache(maxsize=4096)(box_within)
