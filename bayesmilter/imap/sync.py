"""One pass over one account. Its cursors move in the transaction that learns its reports."""

import time
from collections import Counter
from dataclasses import dataclass, field

from bayesmilter.config import Settings
from bayesmilter.errors import BayesmilterError, StoreError
from bayesmilter.imap import moves
from bayesmilter.imap.accounts import Account
from bayesmilter.imap.cursors import Cursor, match
from bayesmilter.imap.mailbox import Folder, Mailbox, opened
from bayesmilter.learning import open_learner, read_stored
from bayesmilter.learning.learner import Outcomes
from bayesmilter.mail import headers
from bayesmilter.store import Database, Transaction, accounts, model
from bayesmilter.store.accounts import Place
from bayesmilter.types import Label, Report, Source

MAX_ARRIVALS = 2000
"""In one folder in one pass. The rest wait for the next."""
MAX_OLD_JUNK = 20_000
MARKED_SPAN = 2000
"""Answering or flagging counts for a folder's newest messages."""
MARKED_SECONDS = 600
"""How often to look for that on a server that does not say when flags have changed."""


@dataclass(slots=True)
class _Findings:
    cursors: dict[str, Cursor] = field(default_factory=dict)
    arrivals: list[moves.Arrival] = field(default_factory=list)
    marked: list[tuple[str, int]] = field(default_factory=list)
    old_junk: dict[str, Place] = field(default_factory=dict)
    unseen_in_junk: int = 0
    complete: bool = True


def sync(database: Database, settings: Settings, account: Account) -> Outcomes:
    """A failure is recorded for `status`, and raised."""
    owner, began = settings.users.canonical(account.login), time.time()
    try:
        return _pass(database, settings, account, owner, began)
    except StoreError:
        raise
    except BayesmilterError as error:
        with database.write() as tx:
            accounts.register(tx, account.id, owner, account.server.address)
            accounts.failed(tx, account.id, str(error))
        raise


def _pass(
    database: Database, settings: Settings, account: Account, owner: str, began: float
) -> Outcomes:
    with database.read() as tx:
        version, stored = accounts.cursors(tx, account.id)
    known = None if stored is None else {name: Cursor(*values) for name, values in stored.items()}
    with opened(account) as mailbox:
        folders = {folder.name: folder for folder in mailbox.folders()}
        found = _Findings()
        for name, cursor in match(list(folders.values()), known).items():
            _survey(mailbox, folders[name], cursor, found)
        reports, places = [], dict(found.old_junk)
        if found.arrivals or found.marked:
            with database.read() as tx:
                seen = accounts.seen(tx, account.id, [a.delivery for a in found.arrivals])
                secret = model.secret(tx)
            moved, now_at = moves.interpret(found.arrivals, seen, found.unseen_in_junk)
            places |= now_at
            wanted: list[tuple[str, int, Label, Source]]
            wanted = [(name, uid, "ham", "answered") for name, uid in found.marked]
            wanted += [(arrival.folder, arrival.uid, label, "imap") for arrival, label in moved]
            reports = [
                Report(read_stored(content, secret), label, source, owner)
                for name, uid, label, source in wanted
                for _, content in mailbox.contents(folders[name], [uid])
            ]

    def advance(tx: Transaction) -> bool:
        if known is None:
            accounts.register(tx, account.id, owner, account.server.address)
        if found.cursors != known and not accounts.advance(tx, account.id, version, found.cursors):
            return False
        accounts.see(tx, account.id, places)
        if found.complete:
            accounts.passed(tx, account.id, owner, began)
        return True

    if not reports:
        with database.write() as tx:
            advance(tx)
        return Counter()
    with open_learner(database, settings) as learner:
        outcomes = learner.learn(reports) if advance(learner.tx) else []
    return Counter(zip([report.label for report in reports], outcomes, strict=False))


def _survey(mailbox: Mailbox, folder: Folder, cursor: Cursor | None, found: _Findings) -> None:
    next_uid = folder.next_uid
    if cursor is None and folder.role == "junk":
        uids = mailbox.uids(folder, 1)[-MAX_OLD_JUNK:]
        for fields in mailbox.headers(folder, uids, moves.FIELDS).values():
            found.old_junk[moves.delivery_key(fields)] = "junk"
    elif cursor:
        uids = mailbox.uids(folder, cursor.next_uid)
        if len(uids) > MAX_ARRIVALS:
            uids, next_uid, found.complete = uids[:MAX_ARRIVALS], uids[MAX_ARRIVALS], False
        arrived = mailbox.headers(folder, uids, moves.FIELDS)
        for uid, fields in arrived.items():
            key, flagged = moves.delivery_key(fields), bool(headers.flagged(fields))
            found.arrivals.append(moves.Arrival(folder.name, uid, folder.role, key, flagged))
        if folder.role == "junk":
            found.unseen_in_junk += next_uid - cursor.next_uid - len(arrived)

    modseq = folder.modseq or -int(time.time() // MARKED_SECONDS)
    marked = cursor.marked if cursor else []
    if folder.role == "kept" and (not cursor or cursor.modseq != modseq):
        marked = mailbox.uids(folder, folder.next_uid - MARKED_SPAN, "OR", "ANSWERED", "FLAGGED")
        if cursor:
            found.marked += [(folder.name, uid) for uid in sorted({*marked} - {*cursor.marked})]
    found.cursors[folder.name] = Cursor(folder.role, folder.validity, next_uid, modseq, marked)
