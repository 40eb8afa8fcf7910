"""What in a header tells that mail is part of a conversation between people."""

import re

from bayesmilter.mail.message import Fields, first
from bayesmilter.mail.text import decode_field

MAX_CITED = 30

_MESSAGE_ID = re.compile(r"<[^<>\s]{1,250}>")
_MACHINE_FIELDS = {"list-id", "list-unsubscribe", "x-autoreply", "x-autorespond"}


def cited_ids(fields: Fields) -> list[str]:
    """The messages that this one answers, the latest first."""
    text = f"{first(fields, 'references')[-8000:]} {first(fields, 'in-reply-to')[:1000]}"
    return _MESSAGE_ID.findall(text)[: -MAX_CITED - 1 : -1]


def display_name(from_field: str) -> str:
    return decode_field(from_field[:500].rpartition("<")[0])


def name_key(name: str) -> str:
    """The same for `Smith, Ann`, `Ann Smith` and `ann.smith`."""
    return " ".join(sorted(re.findall(r"[^\W_]+", name.casefold())))


def is_automatic(fields: Fields) -> bool:
    """A vacation notice, a bounce, a receipt, list mail or a request to leave a list (RFC 3834)."""
    return (
        not _MACHINE_FIELDS.isdisjoint(fields)
        or first(fields, "auto-submitted").lower()[:2] not in ("", "no")
        or first(fields, "precedence").lower() in ("bulk", "junk", "list", "auto_reply")
        or first(fields, "x-auto-response-suppress").lower() == "all"
        or first(fields, "content-type").lower().startswith("multipart/report")
        or first(fields, "subject").lower().startswith("unsubscribe")
    )
