"""Walks a page's tree and gathers what is shown."""

import re

from turbohtml import Axis, Doctype, Document, Element, Node, Text, parse

from bayesmilter.mail.html import defaults
from bayesmilter.mail.html.boxes import (
    MAX_REMEMBERED_BLOCKS,
    Box,
    box_of,
    box_within,
    remembered_box_within,
)
from bayesmilter.mail.html.budget import Budget, OverBudgetError
from bayesmilter.mail.html.cascade import blocks_by_element
from bayesmilter.mail.html.declarations import Block, read_block
from bayesmilter.mail.html.defaults import NO_STYLE
from bayesmilter.mail.html.flat import read_flat
from bayesmilter.mail.html.look import Look
from bayesmilter.mail.html.page import Anchor, Page

_REFRESH = re.compile(r"url\s*+=[\s'\"]*+([^'\"]++)", re.IGNORECASE)
_WITH_ATTRIBUTES = frozenset(("img", "input", "form", "area", "iframe"))
_HEAD = frozenset(("head", "title", "meta", "link", "base"))
_SURELY_SMALL = 100_000_000
_TINY = ("0", "1", "0px", "1px")


def render(html: str, budget: Budget) -> Page:
    try:
        budget.spend(characters=len(html), tags=(tags := html.count("<")))
        document = parse(html, allow_declarative_shadow_roots=False)
        # An unclosed tag is opened again in each paragraph, with all its attributes, so the tree
        # may be far larger than its source.
        elements = len(document.select("*"))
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
    except (OverBudgetError, RecursionError):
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
        modern = any(isinstance(node, Doctype) for node in document)
        self.tag_styles = defaults.TAG_STYLES if modern else defaults.QUIRKS_TAG_STYLES
        self.page = Page()
        self.pieces: list[str] = []
        self.things_shown = 0
        self.attributes: dict[str, Block] = {}

    def render(self, look: Look) -> Page:
        self._read_head()
        for folded in self.document.select("details:not([open])"):
            for loose in [node for node in folded if type(node) is Text]:
                loose.wrap(Element("template"))
        self._visit(self.document, box_of(look))
        self.page.text = "".join(self.pieces)
        return self.page

    def _read_head(self) -> None:
        for head in self.document.select("head"):
            for element in (head, *head):
                if type(element) is Element and element.tag in _HEAD and element.source_line:
                    self.page.tags[element.tag] = None
        for element in self.document.iter_elements(("base", "meta")):
            if element.matches("base[href], meta[http-equiv=refresh i]"):
                refresh = _REFRESH.search(element.attr("content") or "")
                if target := refresh[1] if refresh else element.attr("href"):
                    self.page.anchors.append(Anchor(target))

    def _visit(self, parent: Node, outer: Box) -> None:
        """This runs for every node, so it makes no call that the common ones do not need."""
        pieces = self.pieces
        for node in parent:
            if type(node) is Text:
                text = node.data
                if text.isspace():
                    pieces.append(" ")
                elif outer.shows_text:
                    pieces.append(text)
                    self.things_shown += 1
                else:
                    self.page.hidden += len(text.strip())
                continue
            if type(node) is not Element:
                continue

            tag = node.tag
            target = node.attr("href") if tag == "a" else None
            base = self.tag_styles.get(tag, NO_STYLE) if target is None else defaults.LINK_STYLE
            style = node.attr("style")
            own = (self.attributes.get(style) or self._attribute(style)) if style else NO_STYLE
            if (blocks := self.blocks.get(node)) is None:
                box = remembered_box_within(outer, base, own)
            elif len(blocks) <= MAX_REMEMBERED_BLOCKS:
                box = remembered_box_within(outer, base, *blocks, own)
            else:
                box = box_within(outer, base, *blocks, own)
            if box is None:
                if tag not in defaults.UNSHOWN:
                    self.page.hidden += len(node.text.strip())
                continue

            if box.is_layer:
                self.has_layers = True
            if box.is_outdented and node.find("br", axis=Axis.CHILDREN):
                # An indent moves only the first line.
                box = box_of(box.look._replace(indent=0), box.starts_a_line)
            if tag not in self.page.tags and node.source_line:
                self.page.tags[tag] = None
            if box.starts_a_line:
                pieces.append("\n")
            if tag in _WITH_ATTRIBUTES and box.look.shows_pictures():
                self._read_attributes(node, tag)
            if tag in defaults.CHILDLESS:
                continue
            if target:
                self._visit_link(node, box, target)
            elif tag != "br":
                self._visit(node, box)
            if box.starts_a_line:
                pieces.append("\n")

    def _visit_link(self, link: Element, box: Box, target: str) -> None:
        start, before = len(self.pieces), self.things_shown
        self._visit(link, box)
        if self.things_shown > before:
            shown = "".join([piece[:200] for piece in self.pieces[start : start + 50]])
            self.page.anchors.append(Anchor(target, " ".join(shown.split())))

    def _attribute(self, text: str) -> Block:
        self.budget.spend(style_characters=len(text))
        block = self.attributes[text] = read_block(text)
        return block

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
