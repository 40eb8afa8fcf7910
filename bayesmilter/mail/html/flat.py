"""Reads a page that is over budget: tag by tag, with no tree, and with all its text as shown."""

from collections.abc import Iterator
from io import StringIO

from turbohtml import Token, Tokenizer, TokenType

from bayesmilter.mail.html.defaults import TAG_STYLES
from bayesmilter.mail.html.page import Anchor, Page

MAX_LINKS = 10_000
STEP = 64 * 1024

_NOT_TEXT = ("script", "style", "title")


def read_flat(html: str) -> Page:
    text, targets = StringIO(), dict[str, None]()
    is_text = True
    for token in _tokens(html):
        kind = token.type
        if kind is TokenType.TEXT:
            if is_text:
                text.write(token.data or "")
        elif tag := token.tag:
            is_text = kind is TokenType.END_TAG or tag not in _NOT_TEXT
            if tag in TAG_STYLES:
                text.write("\n")
            elif tag == "a" and len(targets) < MAX_LINKS and (target := token.attr("href")):
                targets[target] = None
    return Page(text.getvalue(), [Anchor(target) for target in targets], over_budget=True)


def _tokens(html: str) -> Iterator[Token]:
    """A piece at a time, since the tokenizer takes many bytes for each character that it holds."""
    tokenizer = Tokenizer()
    for start in range(0, len(html), STEP):
        yield from tokenizer.feed(html[start : start + STEP])
    yield from tokenizer.close()
