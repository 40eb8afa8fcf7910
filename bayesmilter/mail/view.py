"""A message as its reader sees it: the parts that a mail program shows, their text and links."""

import re
from dataclasses import dataclass, field
from typing import NamedTuple

from bayesmilter.mail.calendar import calendar_text
from bayesmilter.mail.html import Budget, Page, render
from bayesmilter.mail.message import Parsed, unwrap
from bayesmilter.mail.mime import Part, walk
from bayesmilter.mail.text import decode_text, decode_transfer
from bayesmilter.mail.urls import Link, link_to, links_in

MAX_TEXT_BYTES = 10 * 1024 * 1024
"""Read from the shown parts together. It is Postfix's default limit on a whole message."""
TAIL_BYTES = 256 * 1024
"""Of a part that is over its share, at most this much is taken from the end."""
MAX_LINKS = 1000
MAX_QUOTED_LINES = 100_000
LINK_SEARCH_CHARACTERS = 256 * 1024

_MBOX_QUOTE = re.compile(rb"^>+(?=From )", re.MULTILINE)
_NOT_BLANK = re.compile(rb"\S")


class Shown(NamedTuple):
    """What is read from one part. Text that is not HTML is a page with nothing but text."""

    part: Part
    page: Page


@dataclass(slots=True)
class View:
    """`parts` is the whole MIME tree. `shown` has the body first, and in it HTML first."""

    parts: list[Part]
    shown: list[Shown]
    limits: set[str]
    text: str = ""
    links: list[Link] = field(default_factory=list)


def view_of(message: Parsed) -> View:
    """Made once for a message, and kept as long as the message is."""
    view: View = message.view or _view(message)
    message.view = view
    return view


def _view(message: Parsed) -> View:
    tree = walk(message)
    parts = _shown_parts(tree.parts[0])
    parts.sort(key=lambda part: (_is_file(part), part.form != "html"))
    pages = _read(parts, tree.limits)
    shown = [Shown(part, page) for part in parts for page in pages[part]]
    if any(each.page.over_budget for each in shown):
        tree.limits.add("html")
    text = "\n".join([each.page.text for each in shown])
    return View(tree.parts, shown, tree.limits, text, _links(shown, text))


def _is_file(part: Part) -> bool:
    return part.declared.is_attachment or not part.declared.content_type.startswith("text/")


def _shown_parts(part: Part) -> list[Part]:
    if not part.children:
        has_text = part.form and _NOT_BLANK.search(part.content, part.start, part.end)
        return [part] if has_text else []
    each = [_shown_parts(child) for child in part.children]
    if part.declared.content_type == "multipart/alternative":
        return _chosen_alternative(each)
    if part.declared.content_type == "multipart/related":
        # RFC 2387: one part is shown, and the others are there for it to use.
        ids = [child.declared.content_id for child in part.children]
        start = part.declared.start
        root = each[ids.index(start) if start and start in ids else 0]
        if any(shown.form == "html" for shown in root):
            return root + [p for parts in each if parts is not root for p in parts if _is_file(p)]
    return [shown for parts in each for shown in parts]


def _chosen_alternative(alternatives: list[list[Part]]) -> list[Part]:
    """The last with HTML, or else the last (RFC 2046 5.1.4). Invitations and files show as well."""

    def rank(parts: list[Part]) -> tuple[bool, bool, bool]:
        types = [part.declared.content_type for part in parts if not _is_file(part)]
        return "text/html" in types, "text/plain" in types, bool(parts)

    chosen = max(reversed(alternatives), key=rank)
    others = [part for parts in alternatives if parts is not chosen for part in parts]
    return chosen + [part for part in others if part.form == "calendar" or _is_file(part)]


def _read(parts: list[Part], limits: set[str]) -> dict[Part, list[Page]]:
    """The smallest is read first, so that no part can use up another's share."""
    pages: dict[Part, list[Page]] = {}
    left, budget = MAX_TEXT_BYTES, Budget()
    for number, part in enumerate(sorted(parts, key=lambda part: part.end - part.start)):
        share = left // (len(parts) - number)
        pieces = _within(part, share)
        if len(pieces) > 1:
            limits.add("text")
        left -= sum(map(len, pieces))
        pages[part] = [_page(part, piece, budget) for piece in pieces]
    return pages


def _within(part: Part, share: int) -> list[bytes]:
    """A part's bytes, or if they are too many, whole lines from its beginning and from its end."""
    content, start, end = part.content, part.start, part.end
    # Line ends count as one byte, so that CRLF and LF copies reach the limit together.
    if end - start <= share or end - start - content.count(b"\r\n", start, end) <= share:
        return [content[start:end]]
    tail_size = min(TAIL_BYTES, share // 2)
    head = content[start : min(end, start + 2 * share)].replace(b"\r\n", b"\n")[: share - tail_size]
    tail = content[max(start, end - 2 * tail_size) : end].replace(b"\r\n", b"\n")[-tail_size:]
    return [head[: head.rfind(b"\n") + 1] or head, tail[tail.find(b"\n", 0, 1000) + 1 :]]


def _page(part: Part, data: bytes, budget: Budget) -> Page:
    data = unwrap(data)
    if b">From" in data:
        data = _MBOX_QUOTE.sub(b"", data, MAX_QUOTED_LINES)
    text = decode_text(decode_transfer(data, part.declared.encoding), part.declared.charset)
    text = text.replace("\r\n", "\n")
    if part.form == "html":
        page = render(text, budget)
    elif part.form == "calendar":
        page = Page(calendar_text(text))
    else:
        page = Page(text.replace(" \n", "") if part.declared.joins_lines else text)
    page.size = len(text.rstrip())
    return page


def _links(shown: list[Shown], text: str) -> list[Link]:
    targets = dict.fromkeys([anchor.target for each in shown for anchor in each.page.anchors])
    links = [link for target in targets if (link := link_to(target))]
    if len(text) > 2 * LINK_SEARCH_CHARACTERS:
        text = f"{text[:LINK_SEARCH_CHARACTERS]} {text[-LINK_SEARCH_CHARACTERS:]}"
    return list(dict.fromkeys(links + links_in(text, MAX_LINKS)))
