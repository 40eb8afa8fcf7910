"""A record of each message scanned, and hourly tallies of them."""

import json
from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Row, delete, func, or_, select

from bayesmilter.classifier.scoring import unpack_strongest
from bayesmilter.store import history_index, schema
from bayesmilter.store.columns import batches, id_at, named_row, searchable, storable, time_of
from bayesmilter.store.database import Transaction
from bayesmilter.store.history_index import Wanted
from bayesmilter.store.schema import history, tallies
from bayesmilter.store.statements import insert_rows, insert_tuples
from bayesmilter.types import (
    NO_FEATURES,
    Action,
    CheckResult,
    Client,
    Clue,
    Evidence,
    Reading,
    Summary,
    Verdict,
)

TOP_POINTS = 20
"""The tallies' last step, which also counts all higher scores."""

_LENGTHS = {
    **dict.fromkeys(("queue_id", "message_id", "sender", "author", "client"), 255),
    **dict.fromkeys(("subject", "from_field"), 300),
}
"""The texts that can be searched, and how much of each is kept."""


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
    from_field: str = ""
    note: str = ""
    results: tuple[CheckResult, ...] = ()
    spared: tuple[str, ...] = ()
    """The recipients who got the message although it was diverted for the others."""

    @property
    def clues(self) -> list[Clue]:
        return unpack_strongest(self.evidence)

    @property
    def reading(self) -> Reading:
        """Without the features, which are in a table of their own."""
        summary = Summary(self.identity, self.author, self.subject, self.message_id)
        evidence = Evidence(Client(self.client), self.sender, self.recipients, self.results)
        return Reading(summary, NO_FEATURES, evidence)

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
    _insert(tx, scans)
    counts = Counter((int(s.at // 3600), s.verdict, min(int(s.points), TOP_POINTS)) for s in scans)
    rows = [Tally(*key, messages)._asdict() for key, messages in sorted(counts.items())]
    insert_rows(tx, tallies, rows, on_conflict="add")


def _insert(tx: Transaction, scans: Sequence[Scan]) -> None:
    rows, index_rows = [], []
    for scan in sorted(scans, key=lambda scan: scan.id):
        row = scan._asdict()
        texts = [row[name] for name in _LENGTHS]
        for name, length in _LENGTHS.items():
            row[name] = storable(row[name], length)
        row["note"] = storable(scan.note, 1000)
        row["results"] = json.dumps(scan.results[:30]) if scan.results else ""
        row["recipients"] = json.dumps([scan.recipients, scan.users, *scan.spared])
        rows.append(row)
        search = searchable(*dict.fromkeys([*texts, *scan.recipients, *scan.users]))
        index_rows.append((scan.id, scan.verdict, scan.reason, scan.action, search))
    # A batch is written again if the answer to its commit was lost.
    insert_rows(tx, history, rows, on_conflict="keep")
    insert_tuples(tx, schema.history_index, index_rows, on_conflict="keep")


def try_writing(tx: Transaction) -> None:
    """Changes nothing, but fails where a write would be refused."""
    tx.execute(delete(history).where(history.c.id == ""))


def tallied(tx: Transaction, since: float) -> list[Tally]:
    query = select(tallies).where(tallies.c.hour >= int(since // 3600))
    return [named_row(Tally, row) for row in tx.execute(query)]


def named(tx: Transaction, name: str) -> list[Scan]:
    """The scans with this scan id, queue id or Message-ID, newest first."""
    name, c = storable(name.strip()), history.c
    bare = name.strip("<>")
    same = or_(c.id == name.lower(), c.queue_id == name, c.message_id.in_([bare, f"<{bare}>"]))
    return _scans(tx, same, 50) if bare else []


def search(tx: Transaction, query: str, verdict: str, before: str, limit: int | None) -> list[Scan]:
    """The newest scans that match, from before the id `before` if that is given."""
    return by_ids(tx, history_index.ids(tx, Wanted(query, verdict), before, limit))


def by_ids(tx: Transaction, ids: Sequence[str]) -> list[Scan]:
    """Newest first."""
    scans = []
    for batch in batches(sorted(ids, reverse=True)):
        scans += _scans(tx, history.c.id.in_(batch), None)
    return scans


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
    return [_scan(row) for row in tx.execute(query)]


def _scan(row: Row[Any]) -> Scan:
    recipients, users, *spared = json.loads(row.recipients)
    return named_row(
        Scan,
        row,
        recipients=tuple(recipients),
        users=tuple(users),
        spared=tuple(spared),
        results=tuple(CheckResult(*result) for result in json.loads(row.results or "[]")),
    )


def erase(tx: Transaction, user: str) -> int:
    """Removes what the user sent or alone received, and their name from what others got too."""
    touched = 0
    for scan in by_ids(tx, history_index.mentioning(tx, user)):
        sent = user in (scan.sender.lower(), scan.author)
        if not sent and user not in scan.users:
            continue
        touched += 1
        for table in (history, schema.history_index, schema.history_features):
            tx.execute(delete(table).where(table.c.id == scan.id))
        others = [pair for pair in zip(scan.recipients, scan.users, strict=True) if pair[1] != user]
        if others and not sent:
            recipients, users = zip(*others, strict=True)
            spared = tuple(recipient for recipient in scan.spared if recipient in recipients)
            kept = scan._replace(recipients=recipients, users=users, spared=spared)
            # Their name may be in the evidence and the note too.
            _insert(tx, [kept._replace(evidence=b"", note="")])
    return touched
