"""Tokens from the results of the checks. The model learns what each is worth."""

from collections.abc import Collection

from bayesmilter.types import CheckResult, Evidence

# A DNS failure outranks the failures, since it may hide a pass.
_RANKS = {"policy": 1, "fail": 2, "temperror": 3, "pass": 4}


def evidence_tokens(evidence: Evidence) -> list[tuple[str, Collection[str]]]:
    """Of each check, the strongest result. A DNS failure gives no token."""
    strongest: dict[str, CheckResult] = {}
    for result in sorted(evidence.results, key=_strength, reverse=True):
        strongest.setdefault(result.check, result)
    return [(f"{check}:", _tokens(strongest[check])) for check in sorted(strongest)]


def _strength(result: CheckResult) -> tuple[bool, int]:
    return result.aligned, _RANKS.get(result.outcome, 0)


def _tokens(result: CheckResult) -> list[str]:
    if result.outcome == "temperror":
        return []
    if result.outcome != "pass":
        return [result.outcome]
    return ["pass", "aligned" if result.aligned else "unaligned", f"d={result.domain}"]
