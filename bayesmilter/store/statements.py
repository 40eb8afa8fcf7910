"""The statements that the three databases spell differently."""

from collections.abc import Sequence
from itertools import chain
from typing import Any

from sqlalchemy import Table

from bayesmilter.store.columns import batches
from bayesmilter.store.database import Transaction


def insert_rows(
    tx: Transaction, table: Table, rows: Sequence[tuple[Any, ...]], on_conflict: str = ""
) -> None:
    """Inserts tuples in the table's column order, without SQLAlchemy's work for each value.

    `on_conflict` says what a taken key does: `keep` the old row, `replace` its other columns, or
    `add` to them. Rows that may conflict must come sorted, or two nodes can deadlock.
    """
    if not rows:
        return
    quote = tx.dialect.identifier_preparer.quote
    keys = [quote(column.name) for column in table.primary_key]
    others = [quote(column.name) for column in table.columns if not column.primary_key]
    mariadb = tx.dialect.name == "mariadb"
    new = "VALUES({})" if mariadb else "excluded.{}"
    old = f"{table.name}.{{0}} + " if on_conflict == "add" else ""
    updates = ", ".join(f"{name} = {old.format(name)}{new.format(name)}" for name in others)
    if not on_conflict:
        tail = ""
    elif mariadb:
        tail = "ON DUPLICATE KEY UPDATE " + (
            f"{keys[0]} = {keys[0]}" if on_conflict == "keep" else updates
        )
    else:
        action = "NOTHING" if on_conflict == "keep" else f"UPDATE SET {updates}"
        tail = f"ON CONFLICT ({', '.join(keys)}) DO {action}"

    head = f"INSERT INTO {table.name} ({', '.join(keys + others)})"
    if tx.dialect.name == "postgresql":
        # An array for each column makes it one statement, which is several times faster.
        kinds = [column.type.compile(tx.dialect).partition("(")[0] for column in table.columns]
        arrays = ", ".join(f"%s::{kind}[]" for kind in kinds)
        columns = tuple(map(list, zip(*rows, strict=True)))
        tx.exec_driver_sql(f"{head} SELECT * FROM unnest({arrays}) {tail}", columns)
    elif mariadb:
        marks = ", ".join(["%s"] * len(table.columns))
        tx.exec_driver_sql(f"{head} VALUES ({marks}) {tail}", list(rows))
    else:
        # Row by row, a busy event loop would make this thread wait for the interpreter each time.
        marks = f"({','.join('?' * len(table.columns))})"
        for batch in batches(rows, 250):
            values = tuple(chain.from_iterable(batch))
            tx.exec_driver_sql(f"{head} VALUES {','.join([marks] * len(batch))} {tail}", values)
