"""Creates an empty database's tables, and refuses a schema that this version cannot read."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from sqlalchemy import inspect

from bayesmilter.errors import BayesmilterError
from bayesmilter.store import schema
from bayesmilter.store.database import Database, Transaction

VERSION_TABLE = "bayesmilter_version"


def revision(tx: Transaction) -> str:
    """The database's schema revision; empty if it has no tables yet."""
    if not inspect(tx).has_table(VERSION_TABLE):
        return ""
    return tx.exec_driver_sql(f"SELECT version_num FROM {VERSION_TABLE}").scalar() or ""


def prepare(database: Database, older_will_do: bool = False) -> None:
    with database.read() as tx:
        found = revision(tx)
    if found and found < schema.REVISION and database.kind == "mariadb":
        # MariaDB commits each step of a migration, so another node may be halfway through.
        with _schema_lock(database) as tx:
            found = revision(tx)
    _refuse_newer(database, found)
    if not found:
        upgrade(database)
    elif found != schema.REVISION and not older_will_do:
        raise BayesmilterError(
            f"database {database.name} has the older schema {found}: run `bayesmilter db upgrade`"
        )


def upgrade(database: Database, to: str = "head") -> str:
    """Brings the schema up to date, one node at a time. Returns the revision that it had."""
    # Alembic takes a fifth of a second to import, and is rarely needed.
    from alembic import command
    from alembic.config import Config

    with _schema_lock(database) as tx:
        found = revision(tx)
        _refuse_newer(database, found)
        config = Config(attributes={"connection": tx, "version_table": VERSION_TABLE})
        folder = Path(__file__).with_name("migrations")
        config.set_main_option("script_location", str(folder).replace("%", "%%"))
        command.upgrade(config, to)
    return found


@contextmanager
def _schema_lock(database: Database) -> Iterator[Transaction]:
    with database.write() as tx:
        if database.kind == "postgresql":
            tx.exec_driver_sql("SELECT pg_advisory_xact_lock(hashtext('bayesmilter schema'))")
        elif database.kind == "mariadb":
            tx.exec_driver_sql("SELECT GET_LOCK('bayesmilter schema', 3600)")
        try:
            yield tx
        finally:
            if database.kind == "mariadb":
                tx.exec_driver_sql("COMMIT")
                tx.exec_driver_sql("SELECT RELEASE_LOCK('bayesmilter schema')")


def _refuse_newer(database: Database, found: str) -> None:
    if found > schema.REVISION:
        raise BayesmilterError(
            f"database {database.name} has schema {found}, which is newer than this bayesmilter's"
            f" {schema.REVISION}: upgrade bayesmilter"
        )
