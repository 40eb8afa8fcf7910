"""Learns the reports that Dovecot's IMAPSieve leaves in a folder.

A file is named `ham.*` or `spam.*`, and holds a line with the user, a line with the folder that
the message went to, and the message. It is removed only after its lesson is committed.
"""

import logging
import re
import time
from collections import Counter
from pathlib import Path

from bayesmilter.config import Settings
from bayesmilter.errors import BayesmilterError
from bayesmilter.learning import open_learner, read_stored
from bayesmilter.learning.learner import Outcomes
from bayesmilter.mail import headers
from bayesmilter.mail.folders import role_of
from bayesmilter.mail.mailboxes.files import NotMailError, as_message
from bayesmilter.mail.message import parse
from bayesmilter.mail.raw import to_text
from bayesmilter.store import Database, accounts, model, reports
from bayesmilter.types import Label, Report

BATCH = 1000

log = logging.getLogger(__name__)


def learn_spool(database: Database, settings: Settings, spool: Path) -> Outcomes:
    try:
        files = [path for path in spool.iterdir() if path.name.startswith(("ham.", "spam."))]
        files.sort(key=lambda path: (path.stat().st_mtime_ns, path.name))
        outcomes: Outcomes = Counter()
        for start in range(0, len(files), BATCH):
            outcomes += _learn(database, settings, files[start : start + BATCH])
    except OSError as error:
        raise BayesmilterError(f"learning.spool: {error.filename}: {error.strerror}") from None
    return outcomes


def note_spool_read(database: Database) -> None:
    """Lets self-training go on for the users who push."""
    with database.write() as tx:
        accounts.spool_passed(tx, time.time())


def _learn(database: Database, settings: Settings, files: list[Path]) -> Outcomes:
    with database.read() as tx:
        secret = model.secret(tx)
    found = [each for path in files if (each := _read(path, settings, secret))]
    with open_learner(database, settings) as learner:
        votes = reports.about(learner.tx, [report.reading.summary.identity for report, _ in found])
        spoken = {(vote.identity, vote.reporter) for each in votes.values() for vote in each}
        batch = []
        for report, flagged in found:
            pair = report.reading.summary.identity, report.user
            # A mail client that files flagged mail in Junk only repeats our own verdict.
            if report.label == "ham" or not flagged or pair in spoken:
                batch.append(report)
                spoken.add(pair)
        for user in sorted({report.user for report in batch}):
            account = accounts.account_id(accounts.PUSH_SERVER, user)
            accounts.register(learner.tx, account, user, accounts.PUSH_SERVER)
            accounts.passed(learner.tx, account, user, time.time())
        outcomes = learner.learn(batch)
    for path in files:
        path.unlink(missing_ok=True)
    return Counter(zip([report.label for report in batch], outcomes, strict=True))


def _read(path: Path, settings: Settings, secret: bytes) -> tuple[Report, bool] | None:
    label: Label = "ham" if path.name.startswith("ham.") else "spam"
    try:
        user, folder, rest = path.read_bytes().split(b"\n", 2)
        content = as_message(rest, path.name)
    except (ValueError, NotMailError):
        log.warning("dropped %s, which is not a report", path)
        return None
    roles = {role_of(level) for level in re.split(r"[./]", to_text(folder))}
    if label == "ham" and roles & {"trash", "junk"}:
        return None
    owner = settings.users.canonical(to_text(user).strip())
    report = Report(read_stored(content, secret), label, "push", owner)
    return report, bool(headers.flagged(parse(content).fields))
