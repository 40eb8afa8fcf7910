"""The log of who did what: to held mail, to the training and to the database."""

from typing import NamedTuple

from sqlalchemy import insert, select

from bayesmilter.store.columns import new_id, storable, time_of
from bayesmilter.store.database import Transaction
from bayesmilter.store.schema import audit


class Event(NamedTuple):
    id: str
    actor: str
    owner: str
    action: str
    detail: str

    @property
    def at(self) -> float:
        return time_of(self.id)


def add(tx: Transaction, actor: str, action: str, owner: str = "", detail: str = "") -> None:
    event = Event(new_id(), storable(actor), storable(owner), action, storable(detail, 1000))
    tx.execute(insert(audit), event._asdict())


def recent(tx: Transaction, before: str, limit: int) -> list[Event]:
    query = select(audit).order_by(audit.c.id.desc()).limit(limit)
    if before:
        query = query.where(audit.c.id < storable(before))
    return [Event(**row._mapping) for row in tx.execute(query)]
