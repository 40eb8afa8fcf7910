"""What each message added to the token table. The table is always the sum of these entries."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from sqlalchemy import Row, bindparam, delete, func, select, update

from bayesmilter.store.columns import INTEGERS, batches, pack, unpack
from bayesmilter.store.database import Transaction
from bayesmilter.store.schema import ledger
from bayesmilter.store.statements import insert_rows
from bayesmilter.types import Features, Ints, Label


@dataclass(slots=True, eq=False)
class Entry:
    """`label` is None while the message teaches nothing; `weights`, if it changed no token."""

    identity: str
    features: Features
    sequence: int = 0
    label: Label | None = None
    automatic: bool = False
    weights: Ints | None = None
    strength: float = 1.0

    @property
    def moved_weights(self) -> bool:
        return self.weights is not None and bool(np.count_nonzero(self.weights))


class Taught(NamedTuple):
    identity: str
    label: Label


def find(tx: Transaction, identities: Sequence[str]) -> dict[str, Entry]:
    return {
        row.identity: _entry(row)
        for batch in batches(identities)
        for row in tx.execute(select(ledger).where(ledger.c.identity.in_(batch)))
    }


def taught(tx: Transaction) -> list[Taught]:
    """The taught messages, in order of learning."""
    query = select(ledger.c.identity, ledger.c.label).where(ledger.c.label != "")
    return [
        Taught(row.identity, row.label) for row in tx.execute(query.order_by(ledger.c.sequence))
    ]


def in_order(tx: Transaction, identities: Sequence[str]) -> Iterator[list[Entry]]:
    """The entries of these identities, a batch at a time."""
    for batch in batches(identities):
        found = find(tx, batch)
        yield [found[identity] for identity in batch]


def everything(tx: Transaction) -> Iterator[Entry]:
    for batch in in_order(tx, [identity for identity, _ in taught(tx)]):
        yield from batch


def count_after(tx: Transaction, sequence: int) -> int:
    later = (ledger.c.sequence > sequence) & (ledger.c.label != "")
    return tx.execute(select(func.count()).where(later)).scalar_one()


def last_sequence(tx: Transaction) -> int:
    return tx.scalar(select(func.max(ledger.c.sequence))) or 0


def oldest_beyond(tx: Transaction, keep: int) -> list[str]:
    """All but the newest of each label. The filter's own lessons never push out people's."""
    kinds = tx.execute(select(ledger.c.label, ledger.c.automatic).distinct()).all()
    return [
        identity
        for label, automatic in kinds
        for identity in tx.execute(
            select(ledger.c.identity)
            .where(ledger.c.label == label, ledger.c.automatic == automatic)
            .order_by(ledger.c.sequence.desc())
            .offset(keep)
        ).scalars()
    ]


def add(tx: Transaction, entries: Sequence[Entry]) -> None:
    rows = [
        {"identity": entry.identity, "features": pack(entry.features), **_lesson(entry)}
        for entry in entries
    ]
    insert_rows(tx, ledger, rows)


def amend(tx: Transaction, entries: Sequence[Entry]) -> None:
    rows = [{"key": entry.identity, **_lesson(entry)} for entry in entries]
    if rows:
        tx.execute(update(ledger).where(ledger.c.identity == bindparam("key")), rows)


def remove(tx: Transaction, identities: Sequence[str]) -> None:
    for batch in batches(identities):
        tx.execute(delete(ledger).where(ledger.c.identity.in_(batch)))


def _lesson(entry: Entry) -> dict[str, object]:
    return {
        "sequence": entry.sequence,
        "label": entry.label or "",
        "automatic": entry.automatic,
        "weights": _weights(entry),
        "strength": entry.strength,
    }


def _weights(entry: Entry) -> bytes | None:
    """Empty for a lesson that raised counts and moved no weight."""
    if entry.weights is None:
        return None
    return entry.weights.astype(INTEGERS).tobytes() if entry.moved_weights else b""


def _entry(row: Row[Any]) -> Entry:
    features, weights = unpack(row.features), None
    if row.weights is not None:
        weights = np.frombuffer(row.weights or bytes(8 * len(features.keys)), INTEGERS)
    return Entry(
        row.identity,
        features,
        row.sequence,
        row.label or None,
        row.automatic,
        weights,
        row.strength,
    )
