"""The mark on a spam's subject. X-Bayesmilter says how long it is, so it can be taken off."""

import base64
import re

from bayesmilter.mail.headers import OWN_FIELD
from bayesmilter.mail.message import Parsed, first

_NOTE = re.compile(r"; prefix=(\d{1,3}|new)\b")


def as_written(prefix: str, subject: str) -> str:
    """The prefix as it stands before this raw subject (RFC 2047)."""
    encoded_next = subject.startswith("=?")
    if prefix.isascii():
        return prefix.rstrip() + " " if encoded_next else prefix
    # The space between two encoded words is not shown, and the space before plain text is.
    text = prefix if encoded_next else prefix.rstrip()
    return f"=?utf-8?b?{base64.b64encode(text.encode()).decode()}?= "


def note(written: str, subject: str | None) -> str:
    return f"; prefix={'new' if subject is None else len(written)}"


def remove(message: Parsed) -> None:
    """Gives a stored message's fields the subject that it arrived with."""
    found = _NOTE.search(first(message.fields, OWN_FIELD))
    if found and (subjects := message.fields.get("subject")):
        if found[1] == "new":
            del message.fields["subject"]
        else:
            subjects[0] = subjects[0][int(found[1]) :]
