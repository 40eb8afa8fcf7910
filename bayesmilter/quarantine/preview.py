"""A held message as plain text, which can run nothing and load nothing."""

import re
from dataclasses import dataclass

from bayesmilter.mail.html import Page
from bayesmilter.mail.message import first, parse
from bayesmilter.mail.printable import printable
from bayesmilter.mail.text import decode_field
from bayesmilter.mail.urls import link_to
from bayesmilter.mail.view import view_of

MAX_CHARACTERS = 50_000
MAX_FIELD_CHARACTERS = 2000
MAX_LINKS = 100

# Newsletters pad their first line with these, and they would be written out as escapes.
_FILLER = re.compile("[\u00ad\u034f\u200b\u2060\ufeff]|(?<!\\w)\u200c")
_SHOWN = ("From", "Reply-To", "To", "Cc", "Date", "Subject")


@dataclass(frozen=True, slots=True)
class Preview:
    fields: list[tuple[str, str]]
    text: str
    attachments: list[str]


def preview(content: bytes) -> Preview:
    """The text is what the filter took a reader to see, followed by where its links lead."""
    message = parse(content)
    view = view_of(message)
    lines = _lines(view.text)
    if links := _links([page for _, page in view.shown]):
        lines += ["", "Links:", *links]
    values = {name: decode_field(first(message.fields, name.lower())) for name in _SHOWN}
    names = [part.declared.filename for part in view.parts if part.declared.filename]
    return Preview(
        [
            (name, printable(value[:MAX_FIELD_CHARACTERS]))
            for name, value in values.items()
            if value
        ],
        re.sub(r"\n{3,}", "\n\n", "\n".join(lines)).strip(),
        [printable(_shortened(name, 200)) for name in names[:50]],
    )


def _lines(text: str) -> list[str]:
    text = re.sub(r"\s{200,}", "\n\n", _FILLER.sub("", text))
    lines = [printable(" ".join(line.split())) for line in text[:MAX_CHARACTERS].splitlines()]
    if len(text) > MAX_CHARACTERS:
        lines.append("[The preview ends here.]")
    return lines


def _links(pages: list[Page]) -> list[str]:
    """The host stands by itself, since a target can be written to look like another."""
    lines = []
    for target, text in list(dict.fromkeys(a for page in pages for a in page.anchors))[:MAX_LINKS]:
        host = f" (on {link.host})" if (link := link_to(target)) else ""
        lines.append(
            printable(f"{_shortened(text, 80)} -> {_shortened(target, 300)}{host}".strip())
        )
    return lines


def _shortened(text: str, limit: int) -> str:
    """Keeps the end, where a file's name says what it is."""
    return text if len(text) <= limit else f"{text[: limit - 23]}...{text[-20:]}"
