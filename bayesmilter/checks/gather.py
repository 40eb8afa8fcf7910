"""Fills in the evidence about a message on the wire. A new check joins CHECKS."""

from bayesmilter.checks import dkim
from bayesmilter.checks.inquiry import Inquiry
from bayesmilter.types import CheckResult, Evidence

CHECKS = (dkim.check,)


async def gather_evidence(inquiry: Inquiry) -> Evidence:
    results: list[CheckResult] = []
    for check in CHECKS if inquiry.settings.dkim.verify else ():
        results += await check(inquiry)
    return inquiry.evidence._replace(results=tuple(results))
