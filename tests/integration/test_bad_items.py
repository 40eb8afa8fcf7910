"""One bad message or spool entry costs only itself, and a wrong clock parks nothing."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

import pytest

from bayesmilter.imap.spool import learn_spool
from bayesmilter.learning import learn
from bayesmilter.learning.automatic import learn_due
from bayesmilter.store import accounts, pending
from bayesmilter.types import DAY
from tests.lab.mail import ham, message, report, spam

FRAGILE = """
from bayesmilter.classifier import features
read = features.read
features.read = lambda *given: 1 / 0 if given[1].subject == "Fragile" else read(*given)
import bayesmilter.__main__
"""


def test_commands_name_a_message_that_cannot_be_read_and_go_on(site, tmp_path):
    def run(*arguments):
        command = [sys.executable, "-c", FRAGILE, "--config", site.file, *arguments, "--json"]
        done = subprocess.run(command, capture_output=True, check=True, text=True)
        assert "ham/0: cannot be read: ZeroDivisionError" in done.stderr
        return [json.loads(line) for line in done.stdout.splitlines()]

    for label, mail in (("ham", [message(subject="Fragile"), ham()]), ("spam", [spam()])):
        (tmp_path / label).mkdir()
        for number, content in enumerate(mail):
            (tmp_path / label / str(number)).write_bytes(content)
    both = "--ham", tmp_path / "ham", "--spam", tmp_path / "spam"
    assert [row["verdict"] for row in run("classify", tmp_path / "ham")] == ["ham"]
    assert run("evaluate", *both, "--warm-up", "0")[0]["ham"] == 1
    [trained] = run("train", *both)
    assert (trained["ham"]["learned"], trained["skipped"]) == (1, 1)


def test_a_bad_spool_entry_is_kept_and_costs_only_itself(site, tmp_path, monkeypatch):
    def faulty(path, read=Path.read_bytes):
        if path.name == "spam.locked":
            raise PermissionError(13, "Permission denied")
        if path.name == "spam.vanishing":
            path.unlink()
        return read(path)

    (spool := tmp_path / "spool").mkdir()
    (spool / "spam.folder").mkdir()
    os.mkfifo(spool / "spam.pipe")
    (spool / "ham.malformed").write_bytes(b"ann")
    for name in ("locked", "vanishing", "sound"):
        (spool / f"spam.{name}").write_bytes(b"ann\nJunk\n" + spam())
    complaints = []
    with monkeypatch.context() as patch:
        patch.setattr(Path, "read_bytes", faulty)
        outcomes = learn_spool(site.database, site.settings, spool, complaints.append)
    assert outcomes == {("spam", "learned"): 1}
    assert len(complaints) == 4
    assert learn_spool(site.database, site.settings, spool) == {("spam", "learned"): 1}
    assert sorted(os.listdir(spool)) == ["bad.ham.malformed", "bad.spam.folder", "bad.spam.pipe"]


@pytest.mark.parametrize("limit", ["daily_cap", "bulk_move"])
def test_reports_stamped_by_a_clock_that_was_ahead_use_no_allowance(site, monkeypatch, limit):
    def tell():
        batch = [report(spam(), "spam", "imap", "ann") for _ in range(2)]
        return learn(site.database, site.settings, batch)

    site.set(learning={limit: 2})
    ahead = time.time() + 400 * DAY
    with monkeypatch.context() as patch:
        patch.setattr(time, "time", lambda: ahead)
        assert tell() == ["learned"] * 2
    assert tell() == ["learned"] * 2


def test_self_training_stamped_by_a_clock_that_was_ahead_starts_its_wait_again(site, monkeypatch):
    now = time.time()
    ahead, later = now + 400 * DAY, now + 3 * DAY
    with site.database.write() as tx:
        accounts.register(tx, "id", "ann", "server")
        accounts.passed(tx, "id", "ann", ahead)
        own = pending.Candidate(ahead, report(ham(), "ham", "self"), ("ann",))
        pending.add(tx, [own, pending.Candidate(ahead, report(spam(), "spam", "trap"), ())])
    assert learn_due(site.database, site.settings) == 1
    monkeypatch.setattr(time, "time", lambda: later)
    assert learn_due(site.database, site.settings) == 0
    with site.database.write() as tx:
        accounts.passed(tx, "id", "ann", later)
    assert learn_due(site.database, site.settings) == 1
