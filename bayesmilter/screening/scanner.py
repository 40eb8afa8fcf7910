"""Reads, checks and scores one message under a deadline."""

import time
from collections.abc import Callable

from bayesmilter.checks.gather import gather_evidence
from bayesmilter.checks.inquiry import Inquiry
from bayesmilter.checks.origin import origin_of
from bayesmilter.checks.resolver import Resolver
from bayesmilter.classifier import features
from bayesmilter.config import Settings
from bayesmilter.errors import StoreError
from bayesmilter.mail import headers
from bayesmilter.mail.identity import summarise
from bayesmilter.mail.message import Parsed, first, parse
from bayesmilter.mail.seal import seal
from bayesmilter.mail.text import decode_field
from bayesmilter.screening.address_book import AddressBook
from bayesmilter.screening.assess import Assessment, assess
from bayesmilter.screening.screened import Screened
from bayesmilter.screening.snapshot import Snapshot
from bayesmilter.screening.threads import T, Threads
from bayesmilter.types import Summary

INLINE_BYTES = 128 * 1024
"""A smaller message is scanned on the event loop, which is quicker than a hop to a thread."""


class Scanner:
    def __init__(self, resolver: Resolver, address_book: AddressBook) -> None:
        self._address_book = address_book
        self._resolver = resolver
        self.threads = Threads(2, "scanner")

    async def scan(self, screened: Screened, snapshot: Snapshot | None, settings: Settings) -> None:
        """Fills in `screened` step by step, so that a failure leaves the lists what they need.

        Raises TimeoutError once `policy.scan_seconds` have passed.
        """
        mail, deadline = screened.mail, time.monotonic() + settings.policy.scan_seconds

        async def run(work: Callable[[], T]) -> T:
            small = len(mail.content) <= INLINE_BYTES
            return work() if small else await self.threads.run(work, deadline)

        def open_message() -> Parsed:
            message = parse(mail.content)
            screened.fields = message.fields
            screened.summary = Summary("", from_fields=tuple(message.fields.get("from", ())))
            screened.summary = summarise(message)
            screened.from_field = decode_field(first(message.fields, "from")[:500])
            return message

        def judge() -> Assessment:
            assert snapshot
            reading = features.read(message, screened.summary, screened.evidence)
            return assess(mail, reading, snapshot.state.model, snapshot.personal, settings)

        message = await run(open_message)
        if settings.policy.shadow:
            screened.other_filter = headers.flagged(message.fields)
        received = message.fields.get("received", [])[mail.own_hops :]
        origin = origin_of(mail.client, received, settings.policy)
        screened.evidence = screened.evidence._replace(origin=origin)
        if mail.truncated:
            return
        author = screened.summary.author if len(message.fields.get("from", ())) == 1 else ""
        inquiry = Inquiry(
            message,
            author,
            screened.evidence,
            settings,
            self._resolver,
            self._address_book.is_known,
        )
        screened.evidence = await gather_evidence(inquiry, run)
        if snapshot is None:
            raise StoreError("the model has not been loaded")
        identity = screened.summary.identity
        screened.seal = seal(screened.evidence.results, identity, snapshot.state.secret)
        assessment = await run(judge)
        if time.monotonic() > deadline:
            raise TimeoutError
        screened.assessment, screened.decision = assessment, assessment.decision
