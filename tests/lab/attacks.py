"""What spammers do to a message to get it past a Bayes filter."""

import random
import re
from email import message_from_bytes
from html import escape

PADDING_WORDS = 300


def from_another_sender(content):
    head, body = content.split(b"\r\n\r\n", 1)
    names = rb"From|Sender|Reply-To|Return-Path|Received|Message-ID"
    route = rb"(?i)\r\n(?:%b):[^\r]*(?:\r\n[ \t][^\r]*)*" % names
    new = b"From: Offers <offers@fresh.example>\r\nMessage-ID: <1@fresh.example>"
    return new + re.sub(route, b"", b"\r\n" + head) + b"\r\n\r\n" + body


def padded(spam, ham, hidden):
    """Each spam without padding and with it. To hide it, plain text is made HTML in both."""
    texts = [_parts(content)[1] for content in ham]
    prose = [_text(t[0]).split() for t in texts if t and t[0].get_content_subtype() == "plain"]
    prose, chance = [words for words in prose if len(words) >= PADDING_WORDS], random.Random(0)
    paddings = [" ".join(chance.choice(prose)[:PADDING_WORDS]) for _ in spam]
    return (
        [_with(content, "", hidden) for content in spam],
        [_with(content, padding, hidden) for content, padding in zip(spam, paddings, strict=True)],
    )


def _parts(content):
    message = message_from_bytes(content)
    return message, [part for part in message.walk() if part.get_content_maintype() == "text"]


def _text(part):
    return part.get_payload(decode=True).decode("latin-1")


def _with(content, padding, hidden):
    message, parts = _parts(content)
    for part in parts:
        text = _text(part)
        if hidden and part.get_content_subtype() != "html":
            text = f"<pre>{escape(text)}</pre>"
            part.set_type("text/html")
        if part.get_content_subtype() == "html":
            text += f"<div{' style=display:none' * hidden}>{escape(padding)}</div>" * bool(padding)
        else:
            text += f"\n{padding}"
        if "Content-Transfer-Encoding" in part:
            part.replace_header("Content-Transfer-Encoding", "8bit")
        part.set_payload(text.encode("latin-1").decode("ascii", "surrogateescape"))
    return message.as_bytes(policy=message.policy.clone(max_line_length=0))
