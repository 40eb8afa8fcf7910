"""Copies a whole database. A backup is an SQLite database, whatever it was taken from."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

from pydantic import SecretStr
from sqlalchemy import Table, delete, exists, select

from bayesmilter.config import settings
from bayesmilter.errors import BayesmilterError, StoreError
from bayesmilter.store import migrate, schema
from bayesmilter.store.database import Database, Transaction
from bayesmilter.store.statements import insert_rows

_TABLES = [t for t in schema.metadata.sorted_tables if t not in (schema.changes, schema.leases)]
_PRECIOUS = (schema.ledger, schema.held)


def back_up(database: Database, file: Path) -> None:
    """The file appears only once it is complete."""
    if file.exists():
        raise BayesmilterError(f"{file} exists already; name a new file")
    if not os.access(file.parent, os.W_OK):
        raise BayesmilterError(f"{file.parent} is not a folder that this user can write to")
    with tempfile.TemporaryDirectory(prefix=".bayesmilter-", dir=file.parent) as folder:
        partial = Path(folder, "backup")
        with closing(_open(partial)) as copy:
            migrate.upgrade(copy)
            with database.read() as source, copy.write() as target:
                _copy(source, target)
        partial.rename(file)


def restore(database: Database, file: Path) -> None:
    """Loads a backup, all or nothing, into a database that has no training and no held mail."""
    with tempfile.TemporaryDirectory(prefix="bayesmilter-") as folder:
        # An older backup is upgraded, and the file itself must stay as it is.
        scratch = Path(shutil.copyfile(file, Path(folder, "backup")))
        with closing(_open(scratch)) as copy:
            try:
                with copy.read() as source:
                    revision = migrate.revision(source)
            except StoreError:
                revision = ""
            if not revision:
                raise BayesmilterError(f"{file} is not a bayesmilter backup")
            migrate.upgrade(copy)
            with copy.read() as source, database.write() as target:
                target.execute(select(schema.model.c.id).with_for_update())
                if any(target.scalar(select(exists(table.select()))) for table in _PRECIOUS):
                    raise BayesmilterError(
                        f"database {database.name} has training or held mail;"
                        " restore into an empty one"
                    )
                target.execute(delete(schema.changes))
                _copy(source, target)


def _open(file: Path) -> Database:
    return Database(settings.Database(url=SecretStr(f"sqlite:///{file.absolute()}")))


def _copy(source: Transaction, target: Transaction) -> None:
    for table in _TABLES:
        target.execute(delete(table))
        size = {schema.held_content: 4, schema.tokens: 20_000}.get(table, 500)
        for rows in _pages(source, table, size):
            insert_rows(target, table, rows)


def _pages(tx: Transaction, table: Table, size: int) -> Iterator[list[tuple[Any, ...]]]:
    rows = tx.execute(select(table).execution_options(yield_per=size))
    for page in rows.partitions():
        yield list(map(tuple, page))
