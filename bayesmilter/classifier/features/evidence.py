"""Tokens from the results of the checks. The model learns what each is worth."""

from collections.abc import Collection

from bayesmilter.types import CheckResult, Evidence

# A DNS failure outranks the failures, since it may hide a pass.
_RANKS = {"none": -1, "policy": 1, "fail": 2, "temperror": 3, "pass": 4}
_BROKEN_BY_FORWARDING = ("dkim", "spf")
_NEEDING_PROOF = ("dmarc", "dmarc-policy", "own-domain")


def evidence_tokens(evidence: Evidence) -> list[tuple[str, Collection[str]]]:
    """A token for each listing, and for the strongest result of each other check."""
    excused = _excused(evidence)
    tokens: dict[str, dict[str, None]] = {}
    for result in sorted(evidence.results, key=_strength, reverse=True):
        if result.check.endswith("-list"):
            code = result.outcome.replace("-", ".")
            names = [result.domain, f"{result.domain} {code}"]
            tokens.setdefault(result.check, {}).update(dict.fromkeys(names))
        elif result.outcome in ("pass", "proven") or result.check not in excused:
            tokens.setdefault(result.check, dict.fromkeys(_tokens(result)))
    return [(f"{check}:", tokens[check]) for check in sorted(tokens) if tokens[check]]


def _excused(evidence: Evidence) -> tuple[str, ...]:
    """The checks whose failure says nothing, since a trusted forwarder has sealed the message."""
    for result in evidence.results:
        if result.check == "arc" and result.outcome == "pass":
            return _BROKEN_BY_FORWARDING + (_NEEDING_PROOF if result.aligned else ())
    return ()


def _strength(result: CheckResult) -> tuple[bool, int]:
    return result.aligned, _RANKS.get(result.outcome, 0)


def _tokens(result: CheckResult) -> list[str]:
    """Older mail has no results, so having nothing to check is no evidence. Nor is slow DNS."""
    if result.outcome in ("none", "neutral", "temperror") or result.check == "earlier-filter":
        return []
    if result.outcome != "pass" or result.check == "dmarc":
        return [result.outcome]
    return ["pass", "aligned" if result.aligned else "unaligned", f"d={result.domain}"]
