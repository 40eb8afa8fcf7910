"""Tells the nodes that a table which they keep in memory has changed."""

from sqlalchemy import select

from bayesmilter.store.columns import new_id
from bayesmilter.store.database import Transaction
from bayesmilter.store.schema import versions
from bayesmilter.store.statements import insert_rows


def change(tx: Transaction, name: str) -> None:
    insert_rows(tx, versions, [{"name": name, "token": new_id()}], on_conflict="replace")


def current(tx: Transaction) -> dict[str, str]:
    return {row.name: row.token for row in tx.execute(select(versions))}
