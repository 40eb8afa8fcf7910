"""What version 0.1.0 stored: schema 0001, with feature version 1.

That version wrote the fixture, from model-written mail: 25 lessons of each label, three waiting
reports, a message held for two users, an IMAP account's cursors, a sealed message and a link.
"""

import lzma
from contextlib import closing

import pytest
from sqlalchemy import MetaData

from bayesmilter.admin import training
from bayesmilter.admin.junk import JunkQueue
from bayesmilter.config import Settings
from bayesmilter.imap.cursors import Cursor
from bayesmilter.learning import learn, upkeep
from bayesmilter.store import Database, accounts, backup, migrate, tokens
from bayesmilter.store.reports import Selection
from tests.lab.basics import ROOT, free_port
from tests.lab.mail import field, message, report

FIXTURE = ROOT / "tests" / "fixtures" / "schema-0001"
OWNER = "u0@example.test"


@pytest.fixture
def old_backup(tmp_path):
    (file := tmp_path / "old.db").write_bytes(
        lzma.decompress((FIXTURE / "backup.db.xz").read_bytes())
    )
    return file


def row_counts(database):
    with database.read() as tx:
        (tables := MetaData()).reflect(tx)
        return {t.name: len(tx.execute(t.select()).all()) for t in tables.sorted_tables}


@pytest.fixture
def upgraded(new_site, kind, old_backup, tmp_path):
    site = new_site(kind, classifier={"min_messages": 20}, junk={"keep_days": 36500})
    source = Database(Settings.alone(database={"url": f"sqlite:///{old_backup}"}).database)
    with closing(source), closing(Database(site.settings.database)) as target:
        migrate.upgrade(target, "0001")
        with source.read() as old, target.write() as new:
            (tables := MetaData()).reflect(new)
            backup._copy(tables.sorted_tables, old, new)
        before = row_counts(target)
    assert "db upgrade" in site.fails("status")
    site.run("db", "backup", tmp_path / "before-the-upgrade")
    site.run("db", "upgrade")
    after = row_counts(site.database)
    for name in before.keys() - {"changes", "tokens"}:
        assert after[name] == before[name], name
    return site


def test_it_opens_whole_verifies_releases_and_undoes(upgraded, postfix, dovecot):
    site, sealed = upgraded.set(**postfix.settings("milter")[0]), FIXTURE / "sealed.eml"
    status = site.json("status")
    counts = [status[name] for name in ("ham", "spam", "held_reports", "held_messages")]
    assert counts == [25, 25, 3, 2]
    assert status["ready"]
    assert upkeep.verify(site.database, site.settings) == []
    with site.database.read() as tx:
        cursors = accounts.cursors(
            tx, tx.exec_driver_sql("SELECT id FROM accounts").scalar()
        ).cursors
    assert Cursor(*cursors["Junk"]).next_uid == 4

    explained = site.json("explain", sealed)
    assert {"dkim:pass", "dkim:d=sender.test"} <= {token["text"] for token in explained["tokens"]}
    assert any(token["text"] == "oak" and token["ham"] for token in explained["tokens"])
    assert site.json("explain", field(sealed.read_bytes(), "Message-ID")[0])["verdict"] == "ham"
    assert site.json("train", "--ham", sealed)["ham"]["learned"] == 1
    assert learn(site.database, site.settings, [report(message("New words"), "ham")]) == ["learned"]

    (copy,) = JunkQueue(site.admin, OWNER).search()
    with site.database.write() as tx:
        # The lab's first user is another test's, so this copy goes to a new one.
        user = dovecot.new_user()
        envelope = f"{copy.sender}\n{user}".encode()
        (tables := MetaData()).reflect(tx, only=["held"])
        tx.execute(tables.tables["held"].update().values(envelope=envelope))
    JunkQueue(site.admin).release(copy.id)
    (released,) = dovecot.messages(user)
    assert field(released, "Subject") == [copy.subject]
    assert not field(released, "X-Spam-Flag")

    assert len(training.approve(site.admin, Selection(user=OWNER))) == 3
    assert upkeep.verify(site.database, site.settings) == []
    assert len(training.undo(site.admin, Selection(since=0))) == 55
    with site.database.read() as tx:
        assert tokens.count(tx) == 0


def test_its_backup_restores_and_its_digest_link_opens(new_site, kind, old_backup):
    address = f"127.0.0.1:{free_port()}"
    digest = {"sender": "postmaster@example.test", "url": f"http://{address}"}
    junk = {"keep_days": 36500, "release_to": f"127.0.0.1:{free_port()}"}
    site = new_site(kind, web={"listen": address}, digest=digest, junk=junk)
    site.run("db", "restore", old_backup)
    assert upkeep.verify(site.database, site.settings) == []
    code, page = site.start().get(f"/mine/{(FIXTURE / 'digest-link.txt').read_text().strip()}")
    assert code == 200
    assert "Offer ends at midnight" in page
