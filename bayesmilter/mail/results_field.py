"""Reads an incoming Authentication-Results field (RFC 8601). In doubt, it is taken as forged."""

import re
from collections.abc import Sequence

from bayesmilter.types import CheckResult

MAX_BYTES = 4000

_PASS = re.compile(r"\s*([\w-]+)\s*=\s*pass\b")
_DOMAIN = re.compile(
    r"\b(?:header\s*\.\s*(?:d|i|from)|smtp\s*\.\s*(?:mailfrom|helo))\s*=\s*(?:\S*@)?(\S+)"
)


def bears_name(value: bytes, hostname: str) -> bool:
    author, *results = _clauses(value)
    if len(value) > MAX_BYTES and not results:
        return True
    return any(name.rstrip(".") == hostname for name in author.split()[:1])


def is_confirmed(value: bytes, results: Sequence[CheckResult]) -> bool:
    """Whether each pass that the field claims is among the results, for the same domain."""
    found = {(result.check, result.domain) for result in results if result.outcome == "pass"}
    return len(value) <= MAX_BYTES and found.issuperset(passes(value))


def passes(value: bytes) -> list[tuple[str, str]]:
    """The check and domain of each pass that the field claims. What is unclear is empty."""
    claims = []
    for clause in _clauses(value)[1:]:
        if re.search(r"=\s*pass", clause):
            check = match[1] if (match := _PASS.match(clause)) else ""
            claims += [(check, domain) for domain in _DOMAIN.findall(clause) or [""]]
    return claims


def _clauses(value: bytes) -> list[str]:
    """The parts between semicolons, in lower case and without comments or quoting."""
    depth, text = 0, ""
    for piece in re.findall(r"\\.|[()]|[^()\\]+", value[:MAX_BYTES].decode("latin-1"), re.DOTALL):
        if piece in ("(", ")"):
            depth = max(0, depth + (1 if piece == "(" else -1))
            text += " "
        elif depth == 0:
            text += piece.lstrip("\\")
    return text.replace('"', " ").lower().split(";")
