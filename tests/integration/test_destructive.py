"""Commands that destroy, backups, and a clock that is wrong."""

import os
import pty
import subprocess
import time

import pytest

from bayesmilter.admin import upkeep
from bayesmilter.admin.junk import JunkQueue
from bayesmilter.errors import BayesmilterError
from bayesmilter.learning import learn
from bayesmilter.store import clock, held, leases
from bayesmilter.types import DAY
from tests.lab.basics import need_root, run
from tests.lab.mail import hold, message, report, spam


def taught(site):
    return site.json("status")["spam"]


def logged(site):
    with site.database.read() as tx:
        return tx.exec_driver_sql("SELECT action, detail FROM audit ORDER BY id").all()


@pytest.fixture
def site(new_site):
    """Ann has reported three messages from one provider."""
    site = new_site(users={"aliases": {"info@example.test": "ann@example.test"}})
    mail = [message(author=f"{name}@provider.test") for name in "abc"]
    learn(
        site.database, site.settings, [report(m, "spam", "imap", "ann@example.test") for m in mail]
    )
    return site


def test_erase_takes_one_user_and_never_a_domain(site):
    for domain in ("Provider.test", "@provider.test"):
        assert "3 lessons" in site.fails("erase", domain, "--yes")
    assert site.json("erase", "a@provider.test")["reports"] == 1
    assert taught(site) == 2
    assert logged(site) == [("erase", "Erased a user: reports 1.")]


@pytest.mark.parametrize(
    "command",
    [
        ["erase", "info@example.test"],
        ["undo", "--user", "ann+shop@example.test"],
        ["undo", "--until", "0m"],
    ],
)
def test_words_that_reach_further_than_they_say_need_a_yes(site, command):
    refusal = site.fails(*command)
    assert "3 reports" in refusal
    assert "--yes" in refusal
    assert logged(site) == []
    site.run(*command, "--yes")
    assert taught(site) == 0
    assert [action for action, _ in logged(site)] == command[:1]


def test_a_terminal_is_asked(site):
    for answer, left in ((b"n\n", 3), (b"y\n", 0)):
        keyboard, terminal = pty.openpty()
        os.write(keyboard, answer)
        site.attempt("erase", "info@example.test", stdin=terminal, input=None)
        os.close(keyboard), os.close(terminal)
        assert taught(site) == left


def test_a_restore_over_a_history_needs_a_yes(site, new_site, tmp_path):
    site.run("db", "backup", backup := tmp_path / "backup")
    (copy,) = hold(target := new_site(), spam(), "a@example.test")
    with target.database.write() as tx:
        held.remove(tx, [copy])
    assert "history of 1 message" in target.fails("db", "restore", backup)
    target.run("db", "restore", backup, "--yes")
    assert taught(target) == 3
    backup.write_bytes(backup.read_bytes()[:-8192])
    assert "cut or damaged" in new_site().fails("db", "restore", backup)


def test_a_backup_on_a_small_volume_is_whole_or_absent(site, new_site, tmp_path):
    need_root("Mounting a volume")
    hold(site, spam() + os.urandom(2_000_000), "a@example.test")
    site.run("db", "backup", tmp_path / "roomy")
    size = (tmp_path / "roomy").stat().st_size
    (volume := tmp_path / "volume").mkdir()
    for share in (0.7, 1.5):
        mount = ["mount", "-t", "tmpfs", "-o", f"size={int(share * size)}", "tmpfs", volume]
        if subprocess.run(mount).returncode:
            pytest.skip("root may not mount a volume here, as in most containers")
        try:
            if share < 1:
                assert "was not written" in site.fails("db", "backup", volume / "backup")
                assert list(volume.iterdir()) == []
            else:
                site.run("db", "backup", volume / "backup")
                (target := new_site()).run("db", "restore", volume / "backup")
                assert len(target.lines("junk", "list")) == 1
        finally:
            run("umount", volume)


def set_clock(monkeypatch, days):
    monkeypatch.undo()
    real = time.time
    monkeypatch.setattr(time, "time", lambda: real() + days * DAY)


def test_a_jump_of_the_clock_expires_nothing_until_the_admin_agrees(new_site, kind, monkeypatch):
    site = new_site(kind)
    hold(site, spam(), "a@example.test")
    set_clock(monkeypatch, 400)
    for _ in range(20):
        assert not any(upkeep.expire(site.admin).values())

    def refuse(consequence):
        raise BayesmilterError(consequence)

    with pytest.raises(BayesmilterError, match=r"days ahead.* held 1"):
        upkeep.expire(site.admin, refuse)
    assert JunkQueue(site.admin).count() == 1
    assert upkeep.expire(site.admin, lambda _: None)["held"] == 1


def test_expiry_goes_on_after_the_clock_was_far_behind(site, monkeypatch):
    hold(site, spam(), "a@example.test", at=time.time() - 31 * DAY)
    set_clock(monkeypatch, -4000)
    upkeep.expire(site.admin)
    set_clock(monkeypatch, 0)
    assert upkeep.expire(site.admin)["held"] == 1


def test_the_admin_can_vouch_for_a_clock_that_has_gone_back(site, monkeypatch):
    def setback():
        with site.database.read() as tx:
            return round(clock.setback(tx, time.time()) / DAY)

    set_clock(monkeypatch, -10)
    upkeep.expire(site.admin)
    assert setback() == 10
    asked = []
    upkeep.expire(site.admin, asked.append)
    assert (setback(), len(asked)) == (0, 1)


def test_nothing_stays_parked_after_the_clock_is_set_back(site, monkeypatch):
    (copy,) = hold(site, spam(), "a@example.test")
    for days, holder in ((400, "ahead"), (0, "mended")):
        set_clock(monkeypatch, days)
        with site.database.write() as tx:
            assert leases.is_free(tx, "job", 3600)
            assert leases.take(tx, "job", holder, 3600)
            assert held.claim(tx, copy, 90)
            assert not leases.is_free(tx, "job", 3600)
            assert not held.claim(tx, copy, 90)
