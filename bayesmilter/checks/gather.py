"""Fills in the evidence about a message on the wire. A new check joins one of the lists here.

A check is a plain function that waits for nothing. It is run again as DNS answers come in, and
what it last said stands at the deadline. So all look-ups overlap, and cached ones cost no task.
"""

import asyncio
import time
from collections.abc import Callable

from bayesmilter.checks import arc, block_lists, dkim, dmarc, own_site, spf
from bayesmilter.checks.inquiry import Inquiry
from bayesmilter.checks.resolver import Asking, Question
from bayesmilter.types import CheckResult, Evidence

Check = Callable[[Inquiry], list[CheckResult]]

CHECKS: tuple[Check, ...] = (
    dkim.check,
    spf.check,
    arc.check,
    block_lists.check_client,
    block_lists.check_domains,
    own_site.check_earlier_filter,
)
CONCLUSIONS: tuple[Callable[[Inquiry], tuple[CheckResult, ...]], ...] = (
    dmarc.conclude,
    own_site.conclude,
)
"""Each of these reads the results so far, and returns them with its own."""


class Gathering:
    """`run_checks` may be called on any thread, but never while `more_answers` is waiting."""

    def __init__(self, inquiry: Inquiry) -> None:
        settings = inquiry.settings
        # A sender whose DNS is slow must not be able to use up the scan's time.
        seconds = min(settings.dns.seconds, settings.policy.scan_seconds / 2)
        self._deadline = time.monotonic() + seconds
        self.inquiry = inquiry
        self._known = inquiry.evidence
        self._found: dict[Check, list[CheckResult]] = {}
        self._lacking: dict[Check, set[Question]] = {}
        self._asking: dict[Question, Asking] = {}

    def run_checks(self) -> Evidence:
        """The evidence so far. It is complete if the inquiry has nothing left `unanswered`."""
        inquiry, results = self.inquiry, []
        inquiry.evidence = self._known
        for check in CHECKS:
            if check not in self._found or not self._lacking[check].isdisjoint(inquiry.answers):
                inquiry.unanswered = self._lacking[check] = set()
                self._found[check] = check(inquiry)
            results += self._found[check]
        inquiry.unanswered = set().union(*self._lacking.values())
        inquiry.evidence = self._known._replace(results=tuple(results))
        for conclude in CONCLUSIONS:
            inquiry.evidence = self._known._replace(results=conclude(inquiry))
        return inquiry.evidence

    async def more_answers(self) -> bool:
        """Waits for one or more of the unanswered questions. False if none came by the deadline."""
        inquiry = self.inquiry
        for question in inquiry.unanswered - self._asking.keys():
            self._asking[question] = inquiry.resolver.ask(*question)
        answered, _ = await asyncio.wait(
            [self._asking[question] for question in inquiry.unanswered],
            timeout=max(0, self._deadline - time.monotonic()),
            return_when=asyncio.FIRST_COMPLETED,
        )
        for question in inquiry.unanswered:
            if self._asking[question] in answered:
                answer = self._asking[question].result()
                inquiry.answers[question] = None if isinstance(answer, str) else answer
        return bool(answered)
