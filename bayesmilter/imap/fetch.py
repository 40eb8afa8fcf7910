"""Fetches the mail that accounts hold now, for `train --imap` and `evaluate --imap`."""

from collections.abc import Callable, Iterator

from bayesmilter.config import Settings
from bayesmilter.errors import ConfigError
from bayesmilter.imap.accounts import Account, accounts_on
from bayesmilter.imap.mailbox import Folder, ImapError, Mailbox, opened
from bayesmilter.mail import headers
from bayesmilter.mail.mailboxes import Finder, Stored
from bayesmilter.mail.message import parse
from bayesmilter.types import Label

_LABELS: dict[str, Label] = {"kept": "ham", "junk": "spam"}


def fetch_labelled(
    settings: Settings, finder: Finder, limit: int, failed: Callable[[str], None]
) -> Iterator[tuple[Label, Stored]]:
    """Junk is spam. Other mail is ham, except in Trash, Sent and Drafts or if a filter flagged it.

    Each account gives at most `limit` of each, from the newest of each folder.
    """
    if not settings.imap:
        raise ConfigError("--imap needs an [[imap]] table in the configuration")
    for account in [account for server in settings.imap for account in accounts_on(server)]:
        try:
            with opened(account) as mailbox:
                yield from _from_account(mailbox, account, settings, finder, limit)
        except ImapError as error:
            failed(str(error))


def _from_account(
    mailbox: Mailbox, account: Account, settings: Settings, finder: Finder, limit: int
) -> Iterator[tuple[Label, Stored]]:
    owner, folders = settings.users.canonical(account.login), mailbox.folders()
    for role, label in _LABELS.items():
        held = {folder: mailbox.uids(folder, 1) for folder in folders if folder.role == role}
        for folder, uids in _fair_shares(held, limit):
            for uid, content in mailbox.contents(folder, uids):
                if label == "spam" or not headers.flagged(parse(content).fields):
                    yield label, finder.keep(content, f"{account.login}/{folder.name}/{uid}", owner)


def _fair_shares(held: dict[Folder, list[int]], limit: int) -> Iterator[tuple[Folder, list[int]]]:
    """What small folders leave of their share goes to the larger ones."""
    for done, (folder, uids) in enumerate(sorted(held.items(), key=lambda pair: len(pair[1]))):
        share = min(len(uids), limit // (len(held) - done))
        limit -= share
        yield folder, uids[len(uids) - share :]
