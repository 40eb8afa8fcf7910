"""Fills in the evidence about a message on the wire. A new check joins one of the lists here.

A check is a plain function that waits for nothing. It is run again as DNS answers come in, and
what it last said stands at the deadline. So all look-ups overlap, and cached ones cost no task.
"""

import asyncio
import time
from collections.abc import Awaitable, Callable

from bayesmilter.checks import arc, block_lists, dkim, dmarc, own_site, spf
from bayesmilter.checks.inquiry import Inquiry
from bayesmilter.checks.resolver import Question
from bayesmilter.errors import DnsError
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


async def gather_evidence(
    inquiry: Inquiry, run: Callable[[Callable[[], None]], Awaitable[None]]
) -> Evidence:
    """`run` takes work on a large message off the event loop."""
    settings = inquiry.settings
    # A sender whose DNS is slow must not be able to use up the scan's time.
    deadline = time.monotonic() + min(settings.dns.seconds, settings.policy.scan_seconds / 2)
    known = inquiry.evidence
    settled: dict[Check, list[CheckResult]] = {}
    questions: set[Question] = set()

    def run_checks() -> None:
        inquiry.evidence, results = known, []
        for check in CHECKS:
            inquiry.unanswered.clear()
            results += (found := settled[check] if check in settled else check(inquiry))
            questions.update(inquiry.unanswered)
            if not inquiry.unanswered:
                settled[check] = found
        inquiry.evidence = known._replace(results=tuple(results))
        for conclude in CONCLUSIONS:
            inquiry.evidence = known._replace(results=conclude(inquiry))
        questions.update(inquiry.unanswered)

    await run(run_checks)
    asking: dict[Question, asyncio.Task[None]] = {}
    while waiting := questions - inquiry.answers.keys():
        for question in waiting - asking.keys():
            asking[question] = asyncio.create_task(_ask(inquiry, question))
        answered, _ = await asyncio.wait(
            [asking[question] for question in waiting],
            timeout=max(0, deadline - time.monotonic()),
            return_when=asyncio.FIRST_COMPLETED,
        )
        if not answered:
            break
        count = -1
        while count != len(inquiry.answers):  # More can come while a thread is at work.
            count = len(inquiry.answers)
            await run(run_checks)
    for task in asking.values():
        task.cancel()
    return inquiry.evidence


async def _ask(inquiry: Inquiry, question: Question) -> None:
    try:
        inquiry.answers[question] = await inquiry.resolver.records(*question)
    except DnsError:
        inquiry.answers[question] = None
