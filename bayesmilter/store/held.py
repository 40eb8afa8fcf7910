"""The junk queue: one copy of a message's bytes, and an entry for each recipient."""

import secrets
import time
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from sqlalchemy import (
    ColumnElement,
    Row,
    Select,
    delete,
    exists,
    func,
    insert,
    select,
    true,
    update,
)

from bayesmilter.mail.raw import to_bytes, to_text
from bayesmilter.store.clock import lapsed
from bayesmilter.store.columns import batches, matching, named_row, searchable, storable, time_of
from bayesmilter.store.database import Transaction
from bayesmilter.store.schema import held, held_content
from bayesmilter.store.statements import insert_rows
from bayesmilter.types import Decision, Summary

PART_BYTES = 1024 * 1024
"""MariaDB refuses a statement over 16 MB by default, so content is stored in parts."""


class Copy(NamedTuple):
    """One recipient's claim on a held message. `sender` and `recipient` are as they arrived."""

    id: str
    scan_id: str
    owner: str
    recipient: str
    sender: str
    author: str
    subject: str
    points: float
    error: str

    @property
    def at(self) -> float:
        return time_of(self.id)


def add(
    tx: Transaction,
    scan_id: str,
    content: bytes,
    sender: str,
    owners: Mapping[str, str],
    summary: Summary,
    decision: Decision,
) -> None:
    """`owners` maps each recipient to the user whose mail it is."""
    for part, start in enumerate(range(0, len(content), PART_BYTES)):
        data = content[start : start + PART_BYTES]
        tx.execute(insert(held_content), {"scan_id": scan_id, "part": part, "data": data})
    about = (sender, summary.author, summary.subject, summary.message_id, scan_id)
    common = {
        "scan_id": scan_id,
        "sender": storable(sender),
        "author": storable(summary.author),
        "subject": storable(summary.subject, 300),
        "points": decision.points,
        "log_odds": decision.log_odds,
        "claimed_until": 0.0,
        "digested": False,
        "error": "",
    }
    rows = [
        {
            **common,
            "id": scan_id[:12] + secrets.token_hex(10),
            "owner": storable(owner),
            "recipient": storable(recipient),
            "search": searchable(*about, *{recipient, owner}),
            "envelope": to_bytes(f"{sender}\n{recipient}"),
        }
        for recipient, owner in owners.items()
    ]
    insert_rows(tx, held, rows)


def find(tx: Transaction, copy_id: str, owner: str | None = None) -> Copy | None:
    found = _copies(tx, select(held).where(held.c.id == storable(copy_id), _owned(owner)))
    return found[0] if found else None


def of_scan(tx: Transaction, scan_id: str) -> list[Copy]:
    return _copies(tx, select(held).where(held.c.scan_id == scan_id).order_by(held.c.recipient))


def search(
    tx: Transaction,
    query: str = "",
    owner: str | None = None,
    before: str = "",
    limit: int | None = None,
) -> list[Copy]:
    """The newest copies that match, from before the id `before` if that is given."""
    condition = matching(held.c.search, query) & _owned(owner)
    if before:
        condition &= held.c.id < storable(before)
    return _copies(tx, select(held).where(condition).order_by(held.c.id.desc()).limit(limit))


def count(tx: Transaction, owner: str | None = None) -> int:
    return tx.execute(select(func.count()).select_from(held).where(_owned(owner))).scalar_one()


def content(tx: Transaction, copy: Copy) -> bytes:
    query = select(held_content.c.data).where(held_content.c.scan_id == copy.scan_id)
    return b"".join(tx.scalars(query.order_by(held_content.c.part)))


def claim(tx: Transaction, copy: Copy, seconds: float) -> bool:
    """True for one caller only, until `refused` is called or the time is up."""
    now = time.time()
    free = (held.c.id == copy.id) & lapsed(held.c.claimed_until, seconds)
    return tx.execute(update(held).where(free).values(claimed_until=now + seconds)).rowcount == 1


def refused(tx: Transaction, copy: Copy, error: str) -> None:
    values = {"claimed_until": 0, "error": storable(error, 1000)}
    tx.execute(update(held).where(held.c.id == copy.id).values(values))


def remove(tx: Transaction, copies: Sequence[Copy]) -> None:
    """A message's bytes go with its last copy."""
    by_scan: dict[str, list[str]] = {}
    for copy in copies:
        by_scan.setdefault(copy.scan_id, []).append(copy.id)
    for scan_id in sorted(by_scan):
        first = (held_content.c.scan_id == scan_id) & (held_content.c.part == 0)
        # Without the lock, the last two recipients could each leave the bytes for the other.
        tx.execute(select(held_content.c.part).where(first).with_for_update())
        for ids in batches(by_scan[scan_id]):
            tx.execute(delete(held).where(held.c.id.in_(ids)))
        if not tx.scalar(select(exists().where(held.c.scan_id == scan_id))):
            tx.execute(delete(held_content).where(held_content.c.scan_id == scan_id))


def undigested_owners(tx: Transaction) -> list[str]:
    return sorted(tx.scalars(select(held.c.owner).where(~held.c.digested).distinct()))


def undigested(tx: Transaction, owner: str) -> list[Copy]:
    """The owner's mail that no digest has listed, least spam-like first."""
    query = select(held).where(held.c.owner == owner, ~held.c.digested)
    return _copies(tx, query.order_by(held.c.log_odds))


def mark_digested(tx: Transaction, copies: Sequence[Copy]) -> None:
    for batch in batches(sorted(copy.id for copy in copies)):
        tx.execute(update(held).where(held.c.id.in_(batch)).values(digested=True))


def _owned(owner: str | None) -> ColumnElement[bool]:
    return true() if owner is None else held.c.owner == storable(owner)


def _copies(tx: Transaction, query: Select[Any]) -> list[Copy]:
    return [_copy(row) for row in tx.execute(query)]


def _copy(row: Row[Any]) -> Copy:
    sender, recipient = to_text(row.envelope).split("\n", 1)
    return named_row(Copy, row, sender=sender, recipient=recipient)
