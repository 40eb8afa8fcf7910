"""The token table, and the journal of its recent changes."""

import time
from collections.abc import Iterator, Sequence
from itertools import chain

import numpy as np
from sqlalchemy import delete, func, insert, select

from bayesmilter.store.columns import INTEGERS, batches
from bayesmilter.store.database import Transaction
from bayesmilter.store.schema import changes, tokens
from bayesmilter.store.statements import insert_tuples
from bayesmilter.types import Ints

JOURNAL_SECONDS = 300
MAX_JOURNAL_ROWS = 250_000
"""8 MB, which is within MariaDB's default packet size. After a larger change nodes reload."""

_PAGE = 20_000


def count(tx: Transaction) -> int:
    return tx.execute(select(func.count()).select_from(tokens)).scalar_one()


def everything(tx: Transaction) -> Iterator[Ints]:
    """All (key, ham, spam, weight) rows, a page at a time."""
    last = -1
    while len(page := _select(tx, f"hash > {last} ORDER BY hash LIMIT {_PAGE}")):
        last = int(page[-1, 0])
        yield page


def named(tx: Transaction, keys: Ints) -> Iterator[Ints]:
    """The (key, ham, spam, weight) rows that exist for these keys."""
    for batch in batches(keys.tolist(), 5000):
        yield _select(tx, f"hash IN ({_listed(batch)})")


def save(tx: Transaction, entries: Ints) -> None:
    """Sets (key, ham, spam, weight) rows. A row of zeros is no row."""
    entries = entries[entries[:, 0].argsort()]
    live = entries[:, 1:].any(axis=1)
    for batch in batches(entries[~live, 0].tolist(), 5000):
        tx.exec_driver_sql(f"DELETE FROM tokens WHERE hash IN ({_listed(batch)})")
    entries = entries[live]
    for start in range(0, len(entries), _PAGE):
        rows = list(zip(*entries[start : start + _PAGE].T.tolist(), strict=True))
        insert_tuples(tx, tokens, rows, on_conflict="replace")


def journal(tx: Transaction, generation: int, entries: Ints) -> None:
    now = time.time()
    recent = changes.c.at.between(now - JOURNAL_SECONDS, now + JOURNAL_SECONDS)
    tx.execute(delete(changes).where(~recent))
    if len(entries) <= MAX_JOURNAL_ROWS:
        blob = entries.astype(INTEGERS).tobytes()
        tx.execute(insert(changes).values(generation=generation, at=now, entries=blob))


def changed(tx: Transaction, after: int, until: int) -> list[Ints] | None:
    """The rows that each later generation wrote, or None if the journal lacks one of them."""
    later = changes.c.generation > after
    if tx.execute(select(func.count()).where(later)).scalar_one() != until - after:
        return None
    blobs = tx.execute(select(changes.c.entries).where(later).order_by(changes.c.generation))
    return [np.frombuffer(blob, INTEGERS).reshape(-1, 4) for blob in blobs.scalars()]


def _select(tx: Transaction, condition: str) -> Ints:
    result = tx.exec_driver_sql(f"SELECT hash, ham, spam, weight FROM tokens WHERE {condition}")
    with result:
        rows = result.cursor.fetchall()
    return np.fromiter(chain.from_iterable(rows), np.int64, 4 * len(rows)).reshape(-1, 4)


def _listed(keys: Sequence[int]) -> str:
    return ",".join(map(str, keys))
