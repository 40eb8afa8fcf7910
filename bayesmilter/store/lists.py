"""Senders that were allowed or denied from the console, or by a recipient."""

from typing import Literal, NamedTuple

from sqlalchemy import delete, func, select

from bayesmilter.store.columns import named_row, storable
from bayesmilter.store.database import Transaction
from bayesmilter.store.schema import lists
from bayesmilter.store.statements import insert_rows

Kind = Literal["allow", "allow-unverified", "deny"]


class ListEntry(NamedTuple):
    """`owner` is the user whose entry it is, or empty if it holds for the whole site."""

    owner: str
    sender: str
    kind: Kind
    actor: str
    at: float


def put(tx: Transaction, entry: ListEntry) -> None:
    stored = entry._replace(owner=storable(entry.owner), actor=storable(entry.actor))
    insert_rows(tx, lists, [stored._asdict()], on_conflict="replace")


def find(tx: Transaction, owner: str | None = None) -> list[ListEntry]:
    query = select(lists).order_by(lists.c.owner, lists.c.sender)
    if owner is not None:
        query = query.where(lists.c.owner == storable(owner))
    return [named_row(ListEntry, row) for row in tx.execute(query)]


def remove(tx: Transaction, owner: str, sender: str) -> bool:
    same = (lists.c.owner == storable(owner)) & (lists.c.sender == storable(sender))
    return tx.execute(delete(lists).where(same)).rowcount == 1


def erase(tx: Transaction, user: str) -> int:
    return tx.execute(delete(lists).where(lists.c.owner == storable(user))).rowcount


def version(tx: Transaction) -> tuple[object, ...]:
    """Changes whenever an entry does."""
    return tuple(tx.execute(select(func.count(), func.sum(lists.c.at))).one())
