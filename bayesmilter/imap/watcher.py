"""Passes over many accounts. One that fails or hangs holds up no other."""

import logging
import time
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass

from bayesmilter.config import Settings
from bayesmilter.config.learning import Imap
from bayesmilter.errors import BayesmilterError
from bayesmilter.imap.accounts import Account, accounts_on
from bayesmilter.imap.sync import sync
from bayesmilter.learning.learner import Outcomes
from bayesmilter.mail.printable import printable
from bayesmilter.store import Database, accounts

THREADS = 4
LIST_SECONDS = 60
LONGEST_WAIT = 900


log = logging.getLogger(__name__)


def describe(outcomes: Outcomes) -> str:
    return ", ".join(f"{n} {label} {outcome}" for (label, outcome), n in sorted(outcomes.items()))


def sync_all(database: Database, settings: Settings) -> Iterator[tuple[str, Outcomes | str]]:
    """Each account with what was learned from it, or with why it could not be read."""
    passes = []
    with ExitStack() as stack:
        for server in settings.imap:
            pool = stack.enter_context(ThreadPoolExecutor(THREADS))
            try:
                listed = accounts_on(server)
            except BayesmilterError as error:
                yield server.address, str(error)
                continue
            passes += [(a.login, pool.submit(sync, database, settings, a)) for a in listed]
        for login, future in passes:
            try:
                yield login, future.result()
            except BayesmilterError as error:
                yield login, str(error)


@dataclass(slots=True)
class _Turn:
    due: float = 0
    failures: int = 0
    running: Future[None] | None = None


class Watcher:
    """Watches the accounts of every table for one server. Call `tick` often."""

    def __init__(self, database: Database, settings: Settings, tables: list[Imap]) -> None:
        self._database = database
        self._settings = settings
        self._tables = tables
        self._turns: dict[Account, _Turn] = {}
        self._list_due = 0.0
        self._healthy = ThreadPoolExecutor(THREADS, "imap")
        self._ailing = ThreadPoolExecutor(1, "imap")

    def tick(self) -> None:
        now = time.monotonic()
        if now >= self._list_due:
            self._list_due = now + min(LIST_SECONDS, 4 * self._tables[0].poll_seconds)
            listed = [account for table in self._tables for account in accounts_on(table)]
            self._turns = {account: self._turns.get(account) or _Turn() for account in listed}
            if listed:
                with self._database.write() as tx:
                    accounts.retire(tx, self._tables[0].address, {a.id for a in listed})
        for account, turn in self._turns.items():
            if now >= turn.due and (not turn.running or turn.running.done()):
                pool = self._ailing if turn.failures else self._healthy
                turn.running = pool.submit(self._read_account, account, turn)

    def _read_account(self, account: Account, turn: _Turn) -> None:
        try:
            if outcomes := sync(self._database, self._settings, account):
                log.info("feedback from %s: %s", printable(account.login), describe(outcomes))
            turn.failures = 0
        except Exception as error:
            unexpected = not isinstance(error, BayesmilterError)
            log.warning("no feedback read: %s", printable(str(error)), exc_info=unexpected)
            turn.failures += 1
        # Dovecot slows every login from an address after a failed one, so failures back off.
        poll = account.server.poll_seconds
        turn.due = time.monotonic() + max(
            poll, min(poll * 2 ** min(turn.failures, 20), LONGEST_WAIT)
        )
