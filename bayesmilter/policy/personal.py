"""What a user's own reports say about new mail."""

from collections.abc import Mapping

from bayesmilter.types import Label, Reading

Personal = Mapping[tuple[str, str], Label]
"""Personal verdicts, by user and verified author."""

THIS_TEXT = "\n"
"""In an author's place: the user has reported a near copy of the message that is being judged."""


def personal_verdict(personal: Personal, user: str, reading: Reading) -> Label | None:
    """Where the user's word on the author and on the text differ, the mail is delivered."""
    on_text = personal.get((user, THIS_TEXT))
    on_author = personal.get((user, reading.verified_author)) if reading.verified_author else None
    return "ham" if "ham" in (on_text, on_author) else on_text or on_author
