"""Reads, checks and scores one message under a deadline."""

import time
from collections.abc import Callable
from functools import partial

from bayesmilter.checks.gather import Gathering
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
        deadline = time.monotonic() + settings.policy.scan_seconds

        async def run(work: Callable[[], T]) -> T:
            small = len(screened.mail.content) <= INLINE_BYTES
            return work() if small else await self.threads.run(work, deadline)

        def begin() -> tuple[Gathering, Assessment | None]:
            message = _open(screened, settings)
            gathering = Gathering(self._inquiry(screened, message, settings))
            return gathering, advance(gathering)

        def advance(gathering: Gathering) -> Assessment | None:
            screened.evidence, inquiry = gathering.run_checks(), gathering.inquiry
            return None if inquiry.unanswered else _judge(screened, inquiry, snapshot)

        if screened.mail.truncated:
            await run(partial(_open, screened, settings))
            return
        # With its DNS answers in the cache, a large message goes to a thread only once.
        gathering, assessment = await run(begin)
        while not assessment:
            if await gathering.more_answers():
                assessment = await run(partial(advance, gathering))
            else:
                assessment = await run(partial(_judge, screened, gathering.inquiry, snapshot))
        if time.monotonic() > deadline:
            raise TimeoutError
        screened.assessment, screened.decision = assessment, assessment.decision

    def _inquiry(self, screened: Screened, message: Parsed, settings: Settings) -> Inquiry:
        author = screened.summary.author if len(message.fields.get("from", ())) == 1 else ""
        is_known = self._address_book.is_known
        return Inquiry(message, author, screened.evidence, settings, self._resolver, is_known)


def _open(screened: Screened, settings: Settings) -> Parsed:
    mail = screened.mail
    message = parse(mail.content)
    screened.fields = fields = message.fields
    screened.summary = Summary("", from_fields=tuple(fields.get("from", ())))
    screened.summary = summarise(message)
    screened.from_field = decode_field(first(fields, "from")[:500])
    if settings.policy.shadow:
        screened.other_filter = headers.flagged(fields)
    origin = origin_of(mail.client, fields.get("received", [])[mail.own_hops :], settings.policy)
    screened.evidence = screened.evidence._replace(origin=origin)
    return message


def _judge(screened: Screened, inquiry: Inquiry, snapshot: Snapshot | None) -> Assessment:
    if snapshot is None:
        raise StoreError("the model has not been loaded")
    summary, evidence = screened.summary, screened.evidence
    screened.seal = seal(evidence.results, summary.identity, snapshot.state.secret)
    reading = features.read(inquiry.message, summary, evidence)
    return assess(screened.mail, reading, snapshot.state.model, snapshot.personal, inquiry.settings)
