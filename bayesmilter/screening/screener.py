"""Screens a message: scans it, holds the copies to be diverted, passes on the rest, and records it.

Whatever goes wrong in a scan or a hold, the mail is delivered or the sender is asked to retry.
"""

import logging
import time
from collections.abc import Callable
from functools import partial

from bayesmilter import policy
from bayesmilter.checks.resolver import Resolver
from bayesmilter.config import Settings
from bayesmilter.errors import StoreError
from bayesmilter.learning.automatic import candidate
from bayesmilter.mail import headers
from bayesmilter.mail.printable import duration, printable
from bayesmilter.screening import forwarded
from bayesmilter.screening.address_book import AddressBook
from bayesmilter.screening.log_line import log_outcome
from bayesmilter.screening.metrics import Metrics
from bayesmilter.screening.outcome import CarryOut, Outcome
from bayesmilter.screening.recorder import Recorder, scan_record
from bayesmilter.screening.scanner import Scanner
from bayesmilter.screening.screened import Screened
from bayesmilter.screening.snapshot import SnapshotLoader
from bayesmilter.screening.threads import Threads
from bayesmilter.smtp import replies
from bayesmilter.smtp.codec import Reply
from bayesmilter.store import Database, Transaction, clock, held
from bayesmilter.store.columns import time_of
from bayesmilter.types import NO_FEATURES, Action, Decision, Mail, Reading

LEARN_SECONDS = 25
_REFUSALS = {"dmarc": replies.DMARC, "report": replies.NOT_A_REPORT}

log = logging.getLogger(__name__)


class Screener:
    def __init__(
        self,
        settings: Settings,
        database: Database,
        loader: SnapshotLoader,
        recorder: Recorder,
        resolver: Resolver,
        metrics: Metrics,
    ) -> None:
        self.settings = settings
        self.address_book = AddressBook(database)
        self.scanner = Scanner(resolver, self.address_book)
        self.database = database
        self._loader = loader
        self._recorder = recorder
        self._metrics = metrics
        self._holders = Threads(4, "holder")
        self._learner = Threads(1, "reports")

    async def screen(self, mail: Mail, carry_out: CarryOut) -> Reply:
        """The front ends' one call. Returns the reply for the sender."""
        screened = await self._scan(mail)
        if screened.decision.held:
            await self._hold(screened)
        taken = set(screened.decision.held)
        if screened.decision.reason == "outbound":
            taken.update(await self._take_report(screened))
        decision = screened.decision
        remaining = [recipient for recipient in mail.recipients if recipient not in taken]
        refusal, edits = _refusal(decision), screened.edits(self.settings, decision.subject_prefix)
        receipt = await carry_out(Outcome(decision, screened.scan_id, refusal, remaining, edits))
        if receipt.reply.ok and decision.reason == "outbound":
            self.address_book.remember(mail, screened.fields, self.settings)
        if receipt.reply.ok or refusal:
            self._record(screened, receipt.queue_id, decision.action, "")
        else:
            await self._withdraw(screened)
            action: Action = "defer" if receipt.reply.code < 500 else "reject"
            self._record(screened, receipt.queue_id, action, str(receipt.reply))
        return receipt.reply

    async def _scan(self, mail: Mail) -> Screened:
        if self.settings.stored_lists is not self.address_book.lists:
            self.settings = self.settings.with_stored_lists(self.address_book.lists)
        started, settings, snapshot = time.perf_counter(), self.settings, self._loader.snapshot
        screened = Screened.on_arrival(mail)
        try:
            await self.scanner.scan(screened, snapshot, settings)
        except Exception as error:
            self._complain(screened, "not scanned", error)
        if not screened.assessment:
            unread = Reading(screened.summary, NO_FEATURES, screened.evidence)
            personal = snapshot.personal if snapshot else None
            screened.decision = policy.decide(screened.decision, mail, unread, personal, settings)
        screened.seconds = time.perf_counter() - started
        return screened

    async def _hold(self, screened: Screened) -> None:
        def add(tx: Transaction) -> None:
            mail, decision, settings = screened.mail, screened.decision, self.settings
            if behind := clock.setback(tx, time_of(screened.scan_id)):
                # The copy would look old, and expire, as soon as the clock is mended.
                doubt = f"the clock has gone back {duration(behind)}"
                raise StoreError(f"{doubt}; if it is right, run `db prune`")
            edits = screened.edits(settings)
            if mail.client.address and not mail.own_hops:
                edits.add.append(headers.received(mail.client, settings.hostname, screened.scan_id))
            owners = {recipient: settings.users.canonical(recipient) for recipient in decision.held}
            content = edits.apply(mail.content)
            held.add(tx, screened.scan_id, content, mail.sender, owners, screened.summary, decision)

        try:
            await self._write(add)
        except Exception as error:
            self._complain(screened, "not held, so delivered", error)
            self._metrics.count("hold_failures")
            action: Action = "tag" if screened.decision.verdict == "spam" else "deliver"
            screened.decision = screened.decision._replace(action=action, held=())

    async def _take_report(self, screened: Screened) -> list[str]:
        """Returns the report addresses that need no copy, since the report has been learned."""
        mail, settings = screened.mail, self.settings
        addresses = forwarded.report_addresses(mail, settings)
        if not addresses or settings.policy.shadow:
            return []
        label, *others = set(addresses.values())
        work = partial(forwarded.learn_attached, self.database, settings, mail, label)
        reported = screened.decision._replace(reason="report")
        try:
            count = 0 if others else await self._learner.run(work, time.monotonic() + LEARN_SECONDS)
        except Exception as error:
            self._complain(screened, "not learned", error)
            screened.decision = reported._replace(action="defer")
            return []
        if count:
            screened.decision = reported._replace(note=f"It reported {count} as {label}.")
            return list(addresses)
        if len(addresses) == len(mail.recipients) and not mail.queued:
            screened.decision = reported._replace(action="reject", note="Nothing was attached.")
        return []

    async def _withdraw(self, screened: Screened) -> None:
        """The sender was not told 250. At worst the junk queue keeps a duplicate."""
        if screened.decision.held:
            try:
                await self._write(lambda tx: held.remove(tx, held.of_scan(tx, screened.scan_id)))
            except (StoreError, TimeoutError) as error:
                self._complain(screened, "stays held, though refused", error)

    def _record(self, screened: Screened, queue_id: str, action: Action, refusal: str) -> None:
        """`refusal` is why Postfix did not take the message."""
        assessment = screened.assessment
        self._metrics.count(screened.decision.verdict)
        self._metrics.count(action)
        self._metrics.time_scan(screened.seconds)
        log_outcome(screened, queue_id, action, refusal)
        scan = scan_record(screened, queue_id, action, self.settings.users)
        lesson = candidate(assessment.reading, scan, self.settings) if assessment else None
        self._recorder.add(scan, assessment, lesson)

    async def _write(self, work: Callable[[Transaction], None]) -> None:
        deadline = time.monotonic() + self.settings.junk.hold_seconds

        def commit() -> None:
            with self.database.write() as tx:
                work(tx)
                if time.monotonic() > deadline:
                    raise TimeoutError

        await self._holders.run(commit, deadline)

    def _complain(self, screened: Screened, what: str, error: Exception) -> None:
        expected = isinstance(error, StoreError | TimeoutError)
        cause = printable(str(error)) or "it took too long" if expected else type(error).__name__
        log.error("scan=%s %s: %s", screened.scan_id, what, cause, exc_info=not expected)


def _refusal(decision: Decision) -> Reply | None:
    if decision.action == "reject":
        return _REFUSALS.get(decision.reason, replies.SPAM)
    return replies.TRY_LATER if decision.action == "defer" else None
