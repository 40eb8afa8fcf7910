"""Reads and scores one message under a deadline."""

import time

from bayesmilter.checks import dkim
from bayesmilter.checks.resolver import Resolver
from bayesmilter.classifier import features
from bayesmilter.config import Settings
from bayesmilter.mail.identity import summarise
from bayesmilter.mail.message import Parsed, parse
from bayesmilter.screening.assess import Assessment, assess
from bayesmilter.screening.snapshot import Snapshot
from bayesmilter.screening.threads import Threads
from bayesmilter.types import Mail, Signature, Summary

INLINE_BYTES = 64 * 1024
"""A smaller message is scanned on the event loop, which is quicker than a hop to a thread."""


class Scanner:
    def __init__(self, resolver: Resolver) -> None:
        self._resolver = resolver
        self.threads = Threads(2, "scanner")

    async def scan(
        self, mail: Mail, snapshot: Snapshot, settings: Settings
    ) -> tuple[Assessment, list[Signature], Parsed]:
        """Raises TimeoutError once `policy.scan_seconds` have passed."""
        deadline = time.monotonic() + settings.policy.scan_seconds

        def open_message() -> tuple[Parsed, Summary]:
            message = parse(mail.content)
            return message, summarise(message)

        def judge() -> Assessment:
            reading = features.read(message, summary, dkim.strongest(signatures), mail.client)
            model = snapshot.state.model
            return assess(mail, reading, signatures, model, snapshot.personal, settings)

        small = len(mail.content) <= INLINE_BYTES
        message, summary = (
            open_message() if small else await self.threads.run(open_message, deadline)
        )
        signatures: list[Signature] = []
        if settings.dkim.verify and "dkim-signature" in message.fields:
            author = summary.author if len(message.fields.get("from", ())) == 1 else ""
            # A sender whose DNS is slow must not be able to use up the scan's time.
            seconds = min(settings.dns.seconds, settings.policy.scan_seconds / 2)
            signatures = await dkim.verify(
                mail.content, message.body, author, self._resolver, seconds
            )
        assessment = judge() if small else await self.threads.run(judge, deadline)
        if time.monotonic() > deadline:
            raise TimeoutError
        return assessment, signatures, message
