"""Copies a whole database. A backup is an SQLite database, whatever it was taken from."""

import os
import shutil
import tempfile
from collections.abc import Iterable
from contextlib import closing
from pathlib import Path

from pydantic import SecretStr
from sqlalchemy import MetaData, Table, delete, exists, func, select

from bayesmilter.config import settings
from bayesmilter.errors import BayesmilterError, StoreError
from bayesmilter.store import migrate, schema, versions
from bayesmilter.store.database import Database, Transaction
from bayesmilter.store.statements import insert_tuples

_NOT_COPIED = ("changes", "leases", "clock", "versions", migrate.VERSION_TABLE)
_PAGE_ROWS = {"held_content": 4, "tokens": 20_000}


def back_up(database: Database, file: Path) -> None:
    """The file appears only once it is whole and on disk. Any schema up to ours is copied."""
    if file.exists():
        raise BayesmilterError(f"{file} exists already; name a new file")
    if not os.access(file.parent, os.W_OK):
        raise BayesmilterError(f"{file.parent} is not a folder that this user can write to")
    with tempfile.TemporaryDirectory(prefix=".bayesmilter-", dir=file.parent) as folder:
        partial = Path(folder, "backup")
        try:
            with closing(_open(partial)) as copy, database.read() as source:
                migrate.upgrade(copy, migrate.revision(source))
                with copy.write() as target:
                    (tables := MetaData()).reflect(target)
                    _copy(tables.sorted_tables, source, target)
        except StoreError as error:
            cause = str(error).removeprefix(f"database {copy.name}: ")
            raise StoreError(f"{file} was not written: {cause}") from None
        partial.rename(file)
    parent = os.open(file.parent, os.O_RDONLY)
    os.fsync(parent)
    os.close(parent)


def restore(database: Database, file: Path) -> None:
    """Loads a backup, all or nothing, into a database that has no training and no held mail."""
    with tempfile.TemporaryDirectory(prefix="bayesmilter-") as folder:
        # An older backup is upgraded, and the file itself must stay as it is.
        scratch = Path(shutil.copyfile(file, Path(folder, "backup")))
        with closing(_open(scratch)) as copy:
            if not _is_whole(copy):
                raise BayesmilterError(f"{file} is not a bayesmilter backup, or is cut or damaged")
            migrate.upgrade(copy)
            with copy.read() as source, database.write() as target:
                target.execute(select(schema.model.c.id).with_for_update())
                replaceable_records(database, target)
                target.execute(delete(schema.changes))
                _copy(schema.metadata.sorted_tables, source, target)
                for name in ("lists", "contacts removed"):
                    versions.change(target, name)


def replaceable_records(database: Database, tx: Transaction) -> int:
    """How many history records a restore would replace. It may replace nothing more precious."""
    if any(tx.scalar(select(exists(table.select()))) for table in (schema.ledger, schema.held)):
        raise BayesmilterError(
            f"database {database.name} has training or held mail; restore into an empty one"
        )
    return tx.execute(select(func.count()).select_from(schema.history)).scalar_one()


def _open(file: Path) -> Database:
    """With a write-ahead log, a commit would succeed before the file itself was whole."""
    url = SecretStr(f"sqlite:///{file.absolute()}")
    return Database(settings.Database(url=url), journal="DELETE")


def _is_whole(copy: Database) -> bool:
    try:
        with copy.read() as tx:
            sound = tx.exec_driver_sql("PRAGMA quick_check").scalar() == "ok"
            return sound and bool(migrate.revision(tx))
    except StoreError:
        return False


def _copy(tables: Iterable[Table], source: Transaction, target: Transaction) -> None:
    for table in tables:
        if table.name not in _NOT_COPIED:
            target.execute(delete(table))
            query = select(table).execution_options(yield_per=_PAGE_ROWS.get(table.name, 500))
            with source.execute(query) as rows:
                for page in rows.partitions():
                    insert_tuples(target, table, list(map(tuple, page)))
