"""Walks a page's tree and gathers what is shown."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from turbohtml import Axis, Doctype, Document, Element, Node, Text, parse

from bayesmilter.mail.html import defaults
from bayesmilter.mail.html.budget import Budget, OverBudgetError
from bayesmilter.mail.html.cascade import blocks_by_element, merged
from bayesmilter.mail.html.declarations import Block, Style, read_block
from bayesmilter.mail.html.flat import read_flat
from bayesmilter.mail.html.look import Look, look_of, may_lie_under_text, starts_a_line
from bayesmilter.mail.html.page import Anchor, Page

_REFRESH = re.compile(r"url\s*+=[\s'\"]*+([^'\"]++)", re.IGNORECASE)
_WITH_ATTRIBUTES = frozenset(("img", "input", "form", "area", "iframe"))
_SURELY_SMALL = 100_000_000
_TINY = ("0", "1", "0px", "1px")


class _Box(NamedTuple):
    look: Look
    shows_text: bool
    starts_a_line: bool


def render(html: str, budget: Budget) -> Page:
    try:
        budget.spend(characters=len(html), tags=(tags := html.count("<")))
        document = parse(html, allow_declarative_shadow_roots=False)
        # An unclosed tag is opened again in each paragraph, with all its attributes, so the tree
        # may be far larger than its source.
        elements = sum(1 for _ in document.iter_elements())
        budget.spend(tags=max(elements - tags, 0))
        characters = len(html)
        if elements * characters > _SURELY_SMALL:
            characters = _attribute_characters(document, characters + budget.characters)
            budget.spend(characters=max(characters - len(html), 0))
        blocks = blocks_by_element(document, elements + characters // 200, budget)
        renderer = _Renderer(document, blocks, budget)
        page = renderer.render(Look())
        if page.hidden and renderer.has_layers:
            # Without a layout we cannot tell what any text is seen against.
            return _Renderer(document, blocks, budget).render(Look(has_effects=True))
        return page
    except OverBudgetError:
        return read_flat(html)


def _attribute_characters(document: Document, limit: int) -> int:
    total = 0
    for element in document.iter_elements():
        for name in element.attrs:
            total += len(name) + len(element.attr(name) or "")
        if total > limit:
            raise OverBudgetError
    return total


class _Renderer:
    def __init__(
        self, document: Document, blocks: dict[Element, list[Block]], budget: Budget
    ) -> None:
        self.document, self.blocks, self.budget = document, blocks, budget
        self.has_layers = False
        self.quirks = not any(isinstance(node, Doctype) for node in document)
        self.page = Page()
        self.pieces: list[str] = []
        self.things_shown = 0
        self.boxes: dict[tuple[object, ...], _Box | None] = {}
        self.looks: dict[Look, tuple[Look, bool]] = {}
        self.attributes: dict[str, Block] = {}

    def render(self, look: Look) -> Page:
        self._read_head()
        for folded in self.document.select("details:not([open])"):
            for loose in [node for node in folded if type(node) is Text]:
                loose.wrap(Element("template"))
        page, pieces = self.page, self.pieces
        # Each entry: the children still to visit, their parent's box, and the link that it opened.
        stack: list[tuple[Iterator[Node], _Box, tuple[str, int, int] | None]]
        stack = [(iter(self.document), _Box(*self._known(look), False), None)]
        while stack:
            children, box, link = stack[-1]
            for node in children:
                if type(node) is Text:
                    text = node.data
                    if text.isspace():
                        pieces.append(" ")
                    elif box.shows_text:
                        pieces.append(text)
                        self.things_shown += 1
                    else:
                        page.hidden += len(text.strip())
                elif type(node) is Element and (inner := self._enter(node, box)):
                    target = node.attr("href") if node.tag == "a" else None
                    opened = (target, len(pieces), self.things_shown) if target else None
                    stack.append((iter(node), inner, opened))
                    break
            else:
                stack.pop()
                if link and self.things_shown > link[2]:
                    shown = "".join([piece[:200] for piece in pieces[link[1] : link[1] + 50]])
                    page.anchors.append(Anchor(link[0], " ".join(shown.split())))
                if box.starts_a_line:
                    pieces.append("\n")
        page.text = "".join(pieces)
        return page

    def _read_head(self) -> None:
        for element in self.document.select("head, head > :is(title, meta, link, base)"):
            if element.source_line:
                self.page.tags[element.tag] = None
        for element in self.document.select("base[href], meta[http-equiv=refresh i]"):
            refresh = _REFRESH.search(element.attr("content") or "")
            if target := refresh[1] if refresh else element.attr("href"):
                self.page.anchors.append(Anchor(target))

    def _enter(self, element: Element, parent: _Box) -> _Box | None:
        """Takes in what the element itself shows. None if its children are not to be visited."""
        tag = element.tag
        box = self._box(element, tag, parent)
        if box is None:
            if tag not in defaults.UNSHOWN:
                self.page.hidden += len(element.text.strip())
            return None
        if tag not in self.page.tags and element.source_line:
            self.page.tags[tag] = None
        if box.starts_a_line:
            self.pieces.append("\n")
        if tag in _WITH_ATTRIBUTES and box.look.shows_pictures():
            self._read_attributes(element, tag)
        return None if tag in defaults.CHILDLESS else box

    def _box(self, element: Element, tag: str, parent: _Box) -> _Box | None:
        """Tables of like cells are the bulk of most pages, so each kind is worked out once."""
        attribute, blocks = element.attr("style"), self.blocks.get(element, ())
        base = defaults.TAG_STYLES.get(tag)
        if tag == "a" and element.attr("href") is not None:
            base = defaults.LINK_STYLE
        elif tag == "table" and self.quirks:
            base = defaults.QUIRKS_TABLE_STYLE
        key: tuple[object, ...] = (id(parent.look), id(base), attribute)
        if blocks:
            key += tuple(map(id, blocks))
        if key not in self.boxes:
            styles = [*blocks, self._attribute(attribute)] if attribute else blocks
            self.boxes[key] = self._styled(merged(base or {}, styles), tag, parent.look)
        box = self.boxes[key]
        if box and box.look.indent < 0 and element.find("br", axis=Axis.CHILDREN):
            # An indent moves only the first line.
            return _Box(*self._known(box.look._replace(indent=0)), box.starts_a_line)
        return box

    def _styled(self, style: Style, tag: str, outer: Look) -> _Box | None:
        look = look_of(style, outer) if len(style) > ("display" in style) else outer
        if look is None or style.get("display") == "none":
            return None
        if "position" in style:
            self.has_layers |= may_lie_under_text(style, tag)
        return _Box(*self._known(look), starts_a_line(style))

    def _known(self, look: Look) -> tuple[Look, bool]:
        """The one object for all equal looks, whose id can stand for it, and if it shows text."""
        known = self.looks.get(look)
        if not known:
            known = self.looks[look] = look, look.shows_text()
        return known

    def _attribute(self, text: str) -> Block:
        if text not in self.attributes:
            self.budget.spend(style_characters=len(text))
            self.attributes[text] = read_block(text)
        return self.attributes[text]

    def _read_attributes(self, element: Element, tag: str) -> None:
        if tag == "img":
            self.page.images.append(element.attr("src") or "")
            if element.attr("width") not in _TINY and element.attr("height") not in _TINY:
                self.things_shown += 1
                self.pieces.append(" ")
                self.page.alt_texts.append(element.attr("alt") or "")
        elif tag == "input":
            if (element.attr("type") or "text").lower() in ("text", "submit", "button", "reset"):
                self.pieces.append(element.attr("value") or "")
        elif target := element.attr({"form": "action", "area": "href", "iframe": "src"}[tag]):
            self.page.anchors.append(Anchor(target))
