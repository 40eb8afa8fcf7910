"""A held message as plain text, which can run nothing and load nothing."""

import re
from dataclasses import dataclass

from bayesmilter.mail.html import render
from bayesmilter.mail.message import first, parse
from bayesmilter.mail.mime import walk
from bayesmilter.mail.printable import printable
from bayesmilter.mail.text import decode_field

MAX_CHARACTERS = 50_000

_SHOWN = ("From", "Reply-To", "To", "Cc", "Date", "Subject")


@dataclass(frozen=True, slots=True)
class Preview:
    fields: list[tuple[str, str]]
    text: str
    attachments: list[str]


def preview(content: bytes) -> Preview:
    message = parse(content)
    parts = walk(content, message.fields, message.body)
    pages = [render(part.text).text for part in parts if part.content_type == "text/html"]
    text = "\n".join(pages or [part.text for part in parts])
    lines = [printable(" ".join(line.split())) for line in text[:MAX_CHARACTERS].splitlines()]
    if len(text) > MAX_CHARACTERS:
        lines.append("[The preview ends here.]")
    values = {name: decode_field(first(message.fields, name.lower())) for name in _SHOWN}
    return Preview(
        [(name, printable(value)) for name, value in values.items() if value],
        re.sub(r"\n{3,}", "\n\n", "\n".join(lines)).strip(),
        [printable(part.filename[:200]) for part in parts if part.filename][:50],
    )
