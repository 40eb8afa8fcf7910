"""Screens a message: scans it, holds the copies to be diverted, and says how to edit the rest.

`screen` never raises. Whatever goes wrong, the mail is delivered or the sender is asked to retry.
"""

import logging
import time
from collections.abc import Callable

from bayesmilter import policy
from bayesmilter.checks.resolver import Resolver
from bayesmilter.config import Settings
from bayesmilter.errors import StoreError
from bayesmilter.learning.automatic import candidate
from bayesmilter.mail import headers
from bayesmilter.mail.printable import printable
from bayesmilter.screening.log_line import log_outcome
from bayesmilter.screening.metrics import Metrics
from bayesmilter.screening.recorder import Recorder
from bayesmilter.screening.scanner import Scanner
from bayesmilter.screening.screened import Screened
from bayesmilter.screening.snapshot import SnapshotLoader
from bayesmilter.screening.threads import Threads
from bayesmilter.store import Database, Transaction, held
from bayesmilter.types import Action, Decision, Mail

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
        self.scanner = Scanner(resolver)
        self._database = database
        self._loader = loader
        self._recorder = recorder
        self._metrics = metrics
        self._holders = Threads(4, "holder")

    async def screen(self, mail: Mail) -> Screened:
        screened = await self._scan(mail)
        if screened.decision.held:
            try:
                await self._write(lambda tx: self._hold(tx, screened))
            except Exception as error:
                self._complain(screened, "not held, so delivered", error)
                self._metrics.count("hold_failures")
                action: Action = "tag" if screened.decision.verdict == "spam" else "deliver"
                screened.decision = screened.decision._replace(action=action, held=())
        return screened

    def too_large(self, mail: Mail) -> Screened:
        """For a message that Postfix has taken but that is past our limit."""
        return Screened(mail, Decision("unscanned", "too-large"))

    def edits(self, screened: Screened) -> headers.Edits:
        decision, settings = screened.decision, self.settings
        probability = policy.probability(decision.log_odds)
        fields = [headers.own_field(decision, probability, screened.scan_id, screened.seal)]
        if not settings.policy.shadow:
            fields = [*headers.spam_fields(decision), *fields]
            if screened.signatures:
                fields.append(
                    headers.authentication_results(settings.hostname, screened.signatures)
                )
        return headers.Edits(fields, settings.hostname, settings.policy.shadow)

    async def unhold(self, screened: Screened) -> None:
        """For when the sender is told to try again. At worst the queue keeps a duplicate."""
        if screened.decision.held:
            try:
                await self._write(lambda tx: held.remove(tx, held.of_scan(tx, screened.scan_id)))
            except (StoreError, TimeoutError) as error:
                self._complain(screened, "stays held, though refused", error)

    def finish(self, screened: Screened, queue_id: str, refusal: str = "") -> None:
        """Logs and records the message. `refusal` is why Postfix did not take it."""
        decision, assessment = screened.decision, screened.assessment
        action: Action = "defer" if refusal[:1] == "4" else "reject" if refusal else decision.action
        self._metrics.count(decision.verdict)
        self._metrics.count(action)
        self._metrics.time_scan(screened.seconds)
        log_outcome(screened, queue_id, action, refusal)
        scan = screened.record(queue_id, action, self.settings.users)
        lesson = candidate(assessment.reading, scan, self.settings) if assessment else None
        self._recorder.add(scan, assessment, lesson)

    async def _scan(self, mail: Mail) -> Screened:
        started, settings, snapshot = time.perf_counter(), self.settings, self._loader.snapshot
        screened = Screened(mail, _UNSCANNED[settings.policy.on_failure])
        try:
            if snapshot is None:
                raise StoreError("the model has not been loaded")
            found, signatures, message = await self.scanner.scan(mail, snapshot, settings)
            identity, secret = found.reading.summary.identity, snapshot.state.secret
            screened.seal = headers.seal(found.reading.signature, identity, secret)
            if settings.policy.shadow:
                screened.other_filter = headers.flagged(message.fields)
            screened.assessment, screened.signatures = found, signatures
            screened.decision = found.decision
        except Exception as error:
            self._complain(screened, "not scanned", error)
        screened.seconds = time.perf_counter() - started
        return screened

    def _hold(self, tx: Transaction, screened: Screened) -> None:
        assert screened.assessment
        mail, decision, edits = screened.mail, screened.decision, self.edits(screened)
        if mail.client.address and not mail.traced:
            edits.add.append(
                headers.received(mail.client, self.settings.hostname, screened.scan_id)
            )
        owners = {
            recipient: self.settings.users.canonical(recipient) for recipient in decision.held
        }
        summary, content = screened.assessment.reading.summary, edits.apply(mail.content)
        held.add(tx, screened.scan_id, content, mail.sender, owners, summary, decision)

    async def _write(self, work: Callable[[Transaction], None]) -> None:
        deadline = time.monotonic() + self.settings.junk.hold_seconds

        def commit() -> None:
            with self._database.write() as tx:
                work(tx)
                if time.monotonic() > deadline:
                    raise TimeoutError

        await self._holders.run(commit, deadline)

    def _complain(self, screened: Screened, what: str, error: Exception) -> None:
        expected = isinstance(error, StoreError | TimeoutError)
        cause = printable(str(error)) or "it took too long" if expected else type(error).__name__
        log.error("scan=%s %s: %s", screened.scan_id, what, cause, exc_info=not expected)


_UNSCANNED = {
    "deliver": Decision("unscanned", "failure"),
    "defer": Decision("unscanned", "failure", "defer"),
}
