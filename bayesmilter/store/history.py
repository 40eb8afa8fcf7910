"""A record of each message scanned, and hourly tallies of them."""

import json
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from sqlalchemy import ColumnElement, func, or_, select

from bayesmilter.classifier.scoring import unpack_strongest
from bayesmilter.store.columns import id_at, matching, named_row, searchable, storable, time_of
from bayesmilter.store.database import Transaction
from bayesmilter.store.schema import history, tallies
from bayesmilter.store.statements import insert_rows
from bayesmilter.types import Action, Clue, Verdict

TOP_POINTS = 20
"""The tallies' last step, which also counts all higher scores."""


class Scan(NamedTuple):
    """`other_filter` is whether another filter's header called it spam, in shadow mode."""

    id: str
    queue_id: str
    message_id: str
    verdict: Verdict
    reason: str
    action: Action
    points: float
    log_odds: float
    other_filter: bool | None
    client: str
    sender: str
    author: str
    identity: str
    subject: str
    recipients: tuple[str, ...]
    users: tuple[str, ...]
    evidence: bytes = b""

    @property
    def clues(self) -> list[Clue]:
        return unpack_strongest(self.evidence)

    @property
    def at(self) -> float:
        return time_of(self.id)


class Tally(NamedTuple):
    """How many messages had a verdict and these whole points, in one hour since 1970."""

    hour: int
    verdict: Verdict
    points: int
    messages: int


def add(tx: Transaction, scans: Sequence[Scan]) -> None:
    # A batch is written again if the answer to its commit was lost.
    rows = [_row(scan) for scan in sorted(scans, key=lambda scan: scan.id)]
    insert_rows(tx, history, rows, on_conflict="keep")
    counts = Counter((int(s.at // 3600), s.verdict, min(int(s.points), TOP_POINTS)) for s in scans)
    rows = [Tally(*key, messages)._asdict() for key, messages in sorted(counts.items())]
    insert_rows(tx, tallies, rows, on_conflict="add")


def _row(scan: Scan) -> dict[str, object]:
    row, texts = scan._asdict(), []
    for name in ("queue_id", "message_id", "sender", "author", "subject", "client"):
        texts.append(row[name])
        row[name] = storable(row[name], 300 if name == "subject" else 255)
    row["recipients"] = json.dumps([scan.recipients, scan.users])
    row["search"] = searchable(*texts, *dict.fromkeys(scan.recipients + scan.users))
    return row


def tallied(tx: Transaction, since: float) -> list[Tally]:
    query = select(tallies).where(tallies.c.hour >= int(since // 3600))
    return [named_row(Tally, row) for row in tx.execute(query)]


def named(tx: Transaction, name: str) -> list[Scan]:
    """The scans with this scan id, queue id or Message-ID, newest first."""
    name, c = storable(name.strip()), history.c
    bare = name.strip("<>")
    same = or_(c.id == name.lower(), c.queue_id == name, c.message_id.in_([bare, f"<{bare}>"]))
    return _scans(tx, same, 50) if bare else []


def search(tx: Transaction, query: str, verdict: str, before: str, limit: int) -> list[Scan]:
    """The newest scans that match, from before the id `before` if that is given."""
    condition = matching(history.c.search, query)
    if verdict:
        condition &= history.c.verdict == storable(verdict)
    if before:
        condition &= history.c.id < storable(before)
    return _scans(tx, condition, limit)


def comparison(tx: Transaction, since: float) -> dict[tuple[bool, bool], int]:
    """Shadow mode's counts, by whether we and whether the other filter said spam."""
    keys = history.c.verdict, history.c.other_filter
    counts: Counter[tuple[bool, bool]] = Counter()
    query = select(*keys, func.count()).where(_compared(since)).group_by(*keys)
    for verdict, other, messages in tx.execute(query):
        counts[verdict == "spam", other] += messages
    return counts


def disagreements(tx: Transaction, since: float, limit: int) -> list[Scan]:
    differs = (history.c.verdict == "spam") != history.c.other_filter
    return _scans(tx, _compared(since) & differs, limit)


def _compared(since: float) -> ColumnElement[bool]:
    return (history.c.id >= id_at(since)) & history.c.other_filter.is_not(None)


def _scans(tx: Transaction, condition: ColumnElement[bool], limit: int | None) -> list[Scan]:
    query = select(history).where(condition).order_by(history.c.id.desc()).limit(limit)
    scans = []
    for row in tx.execute(query):
        recipients, users = map(tuple, json.loads(row.recipients))
        scans.append(named_row(Scan, row, recipients=recipients, users=users))
    return scans


def erase(tx: Transaction, user: str) -> int:
    """Removes what the user sent or alone received, and their name from what others got too."""
    scans = _scans(tx, history.c.search.contains(searchable(user), autoescape=True), None)
    touched = 0
    for scan in scans:
        sent = user in (scan.sender.lower(), scan.author)
        if sent or user in scan.users:
            touched += 1
            tx.execute(history.delete().where(history.c.id == scan.id))
            others = [
                pair for pair in zip(scan.recipients, scan.users, strict=True) if pair[1] != user
            ]
            if others and not sent:
                recipients, users = zip(*others, strict=True)
                # Their name may be among the evidence too.
                kept = scan._replace(recipients=recipients, users=users, evidence=b"")
                insert_rows(tx, history, [_row(kept)])
    return touched
