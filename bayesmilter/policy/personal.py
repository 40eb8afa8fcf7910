"""What a user's own reports say about new mail."""

from collections.abc import Mapping

from bayesmilter.types import Label, Reading

Personal = Mapping[tuple[str, str], Label]
"""Personal verdicts, by user and verified author."""


def personal_verdict(personal: Personal, user: str, reading: Reading) -> Label | None:
    return personal.get((user, reading.verified_author)) if reading.verified_author else None
