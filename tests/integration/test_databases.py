"""Poolers, other servers and small builds: each works, or is refused with the cause."""

import sqlite3
from contextlib import closing

import pytest
from sqlalchemy import Engine, event

from bayesmilter.admin.junk import JunkQueue
from bayesmilter.errors import StoreError
from bayesmilter.learning import upkeep
from bayesmilter.store import Database, held, leases
from tests.lab.basics import daemon, eventually, free_port, is_open, open_folder
from tests.lab.databases import PASSWORD, MariaDB
from tests.lab.mail import hold, spam, train

POOLER = """
[databases]
* = host=127.0.0.1 port={server}
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = {port}
unix_socket_dir =
auth_type = plain
auth_file = {folder}/users
pool_mode = transaction
server_reset_query_always = 1
"""


def test_pgbouncer_in_transaction_mode(new_site, postgresql):
    """This one forgets a connection's state after each transaction, as a busy one may."""
    url, port = postgresql.new_database(), free_port()
    postgresql.execute(f"ALTER DATABASE {url.rpartition('/')[2]} SET synchronous_commit = off")
    with open_folder() as folder:
        (folder / "users").write_text(f'"bayes" "{PASSWORD}"\n')
        (folder / "ini").write_text(POOLER.format(server=postgresql.port, port=port, folder=folder))
        with daemon(["pgbouncer", folder / "ini"], folder / "log", **postgresql._as_user):
            eventually(lambda: is_open(port))
            site = new_site(database={"url": url.replace(f":{postgresql.port}/", f":{port}/")})
            for _ in range(8):
                hold(train(site, 1), spam(), "a@example.test")
            assert JunkQueue(site.admin).count() == 8
            assert upkeep.verify(site.database, site.settings) == []
            with site.database.write() as tx:
                assert tx.exec_driver_sql("SHOW synchronous_commit").scalar() == "on"
            site.close()


def test_a_mysql_url_works_with_mariadb(new_site, mariadb):
    site = new_site(database={"url": mariadb.new_database().replace("mariadb:", "mysql:")})
    assert train(site, 2).json("status")["ham"] == 2


class PosingAsMySql(MariaDB):
    def command(self):
        return [*super().command(), "--version=8.4.0"]


def test_mysql_itself_is_refused_at_the_start(new_site):
    with open_folder() as folder, PosingAsMySql(folder) as server:
        url = server.new_database().replace("mariadb:", "mysql:")
        assert "is on MySQL" in new_site(database={"url": url}, milter={}).fails("serve")


def test_sqlite_with_999_variables(new_site):
    def limit(connection, _):
        connection.setlimit(sqlite3.SQLITE_LIMIT_VARIABLE_NUMBER, 999)

    event.listen(Engine, "connect", limit)
    try:
        site = train(new_site(), 100)
        copies = hold(site, spam(), *[f"u{number}@example.test" for number in range(1000)])
        with site.database.write() as tx:
            held.remove(tx, copies)
    finally:
        event.remove(Engine, "connect", limit)
    assert (len(copies), JunkQueue(site.admin).count()) == (1000, 0)
    assert upkeep.verify(site.database, site.settings) == []


def test_the_wait_for_a_lock_can_be_short(new_site, kind):
    site, touch = new_site(kind), "UPDATE model SET unfitted = 1"
    with site.database.write() as tx:
        tx.exec_driver_sql(touch)
        with (
            closing(Database(site.settings.database, lock_seconds=1)) as impatient,
            pytest.raises(StoreError, match=r"(?i)lock"),
            impatient.write() as other,
        ):
            other.exec_driver_sql(touch)


def test_a_connection_lost_just_after_a_commit_is_no_error(new_site, mariadb, caplog):
    site = new_site("mariadb")

    def cut(connection, *_):
        mariadb.execute(f"KILL {connection.thread_id()}")

    with site.database.write() as tx:
        event.listen(tx.engine, "reset", cut, once=True)
        leases.take(tx, "job", "us", 600)
    with site.database.read() as tx:
        assert not leases.is_free(tx, "job", 600)
    assert caplog.text == ""
