"""What has happened in an account's folders since their cursors."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from bayesmilter.imap import moves
from bayesmilter.imap.cursors import Cursor
from bayesmilter.imap.listing import Folder
from bayesmilter.imap.mailbox import Mailbox
from bayesmilter.learning.readable import unreadable
from bayesmilter.mail import headers
from bayesmilter.mail.message import parse
from bayesmilter.store.accounts import Place

MAX_ARRIVALS = 2000
"""In one folder in one pass. The rest wait for the next."""
MAX_OLD_JUNK = 20_000
MAX_UNSEEN = 100
"""More unused UIDs in Junk than this are a gap of the server's making, and stand for no mail."""
MARKED_SPAN = 2000
"""Answering or flagging counts for a folder's newest messages."""
MARKED_SECONDS = 600
"""How often to look for that on a server that does not say when flags have changed."""


@dataclass(slots=True)
class Findings:
    """`unread` has the complaint about each folder's name and UID that could not be read."""

    cursors: dict[str, Cursor] = field(default_factory=dict)
    arrivals: list[moves.Arrival] = field(default_factory=list)
    marked: list[tuple[str, int]] = field(default_factory=list)
    old_junk: dict[str, Place] = field(default_factory=dict)
    unread: dict[tuple[str, int], str] = field(default_factory=dict)
    unseen_in_junk: int = 0
    complete: bool = True


def note_history(mailbox: Mailbox, folder: Folder, found: Findings) -> None:
    """For a folder that has no cursor: what it holds reports nothing."""
    if folder.role == "junk":
        for old in _describe(mailbox, folder, mailbox.newest(folder, MAX_OLD_JUNK), found):
            found.old_junk[old.delivery] = "junk"
    marked = _marked(mailbox, folder)
    found.cursors[folder.name] = Cursor(
        folder.role, folder.validity, folder.next_uid, _modseq(folder), marked, []
    )


def note_changes(
    mailbox: Mailbox, folder: Folder, cursor: Cursor, retry: bool, found: Findings
) -> None:
    next_uid, uids = folder.next_uid, mailbox.since(folder, cursor.next_uid, MAX_ARRIVALS + 1)
    if len(uids) > MAX_ARRIVALS:
        next_uid, found.complete = uids.pop(), False
    again = cursor.unread if retry else []
    arrivals = list(_describe(mailbox, folder, [*again, *uids], found))
    modseq = _modseq(folder)
    marked = cursor.marked if modseq == cursor.modseq else _marked(mailbox, folder)

    found.arrivals += arrivals
    found.marked += [(folder.name, uid) for uid in sorted({*marked} - {*cursor.marked})]
    unused = next_uid - cursor.next_uid - len(uids)
    if folder.role == "junk" and unused <= MAX_UNSEEN:
        found.unseen_in_junk += unused
    unread = [] if retry else cursor.unread
    found.cursors[folder.name] = Cursor(
        folder.role, folder.validity, next_uid, modseq, marked, unread
    )


def _describe(
    mailbox: Mailbox, folder: Folder, uids: Sequence[int], found: Findings
) -> Iterator[moves.Arrival]:
    for uid, head in mailbox.headers(folder, uids, moves.FIELDS):
        try:
            fields = parse(head).fields
            key, flagged = moves.delivery_key(fields), bool(headers.flagged(fields))
        except Exception as error:
            found.unread[folder.name, uid] = unreadable(mailbox.name_of(folder.name, uid), error)
        else:
            yield moves.Arrival(folder.name, uid, folder.role, key, flagged)


def _marked(mailbox: Mailbox, folder: Folder) -> list[int]:
    if folder.role != "kept":
        return []
    return mailbox.newest(folder, MARKED_SPAN, "OR", "ANSWERED", "FLAGGED")


def _modseq(folder: Folder) -> int:
    return folder.modseq or -int(time.time() // MARKED_SECONDS)
