"""Reads and scores one message under a deadline."""

import asyncio
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeVar

from bayesmilter import dkim, features
from bayesmilter.config import Settings
from bayesmilter.message import Parsed, parse
from bayesmilter.resolver import Resolver
from bayesmilter.screening.assess import Assessment, assess
from bayesmilter.screening.snapshot import Snapshot
from bayesmilter.types import Mail, Signature, Summary

INLINE_BYTES = 64 * 1024
"""A smaller message is scanned on the event loop, which is quicker than a hop to a thread."""

T = TypeVar("T")


class Scanner:
    def __init__(self, resolver: Resolver) -> None:
        self._resolver = resolver
        self._threads = ThreadPoolExecutor(2, "scanner")
        self._running: dict[Future[Any], float] = {}

    @property
    def hung(self) -> bool:
        """Whether a thread is still at work on a scan that has passed its deadline."""
        return any(deadline < time.monotonic() for deadline in list(self._running.values()))

    async def scan(
        self, mail: Mail, snapshot: Snapshot, settings: Settings
    ) -> tuple[Assessment, list[Signature], Parsed]:
        """Raises TimeoutError once `policy.scan_seconds` have passed."""
        deadline = time.monotonic() + settings.policy.scan_seconds

        def open_message() -> tuple[Parsed, Summary]:
            message = parse(mail.content)
            return message, features.summarise(message)

        def judge() -> Assessment:
            reading = features.read(message, summary, dkim.strongest(signatures), mail.client)
            model = snapshot.state.model
            return assess(mail, reading, signatures, model, snapshot.personal, settings)

        small = len(mail.content) <= INLINE_BYTES
        message, summary = open_message() if small else await self._aside(open_message, deadline)
        signatures: list[Signature] = []
        if settings.dkim.verify and "dkim-signature" in message.fields:
            author = summary.author if len(message.fields.get("from", ())) == 1 else ""
            # A sender whose DNS is slow must not be able to use up the scan's time.
            seconds = min(settings.dns.seconds, settings.policy.scan_seconds / 2)
            signatures = await dkim.verify(
                mail.content, message.body, author, self._resolver, seconds
            )
        assessment = judge() if small else await self._aside(judge, deadline)
        if time.monotonic() > deadline:
            raise TimeoutError
        return assessment, signatures, message

    async def _aside(self, work: Callable[[], T], deadline: float) -> T:
        future = self._threads.submit(work)
        self._running[future] = deadline
        future.add_done_callback(self._running.pop)
        return await asyncio.wait_for(asyncio.wrap_future(future), deadline - time.monotonic())
