"""Our header fields, and how they are spliced into a message without touching other bytes."""

import hmac
import math
import re
from collections.abc import Sequence
from email.utils import formatdate
from typing import NamedTuple, cast

from bayesmilter.mail.message import Fields, first, header_start
from bayesmilter.types import Client, Decision, DkimResult, Signature

Field = tuple[str, str]

MAX_STARS = 50
SPAM_FIELDS = ("x-spam-score", "x-spam-flag", "x-spam-status", "x-spam-level")
OWN_FIELD = "x-bayesmilter"
EDITED_NAMES = {name.encode() for name in (*SPAM_FIELDS, OWN_FIELD, "authentication-results")}

_SUSPECT = re.compile(
    rb"\n(x-spam-(?:score|flag|status|level)|x-bayesmilter|authentication-results)"
    rb"(?>[ \t]|\r?\n[ \t])*+:([^\n]*+(?>\n[ \t][^\n]*+)*+)",
    re.IGNORECASE,
)
_SEAL = re.compile(r"dkim=(\w+):([\w.-]*):([01]);\s+seal=([0-9a-f]{32})", re.ASCII)
FILTER_FIELDS = {
    "x-spam-flag": "yes",
    "x-spam-status": "yes",
    "x-spam": "yes",
    "x-bogosity": "spam",
}


class Edits(NamedTuple):
    """Fields to put on top of a message, and the rule for which incoming ones to remove."""

    add: list[Field]
    hostname: str
    shadow: bool = False

    def removes(self, name: bytes, value: bytes) -> bool:
        lowered = name.decode("latin-1").strip().lower()
        if self.shadow or lowered == OWN_FIELD:
            return lowered == OWN_FIELD
        if lowered == "authentication-results":
            return _claims(value, self.hostname)
        return lowered in SPAM_FIELDS

    def apply(self, content: bytes) -> bytes:
        """Edits a message whose lines end in CRLF."""
        start = header_start(content)
        end = start if content.startswith(b"\r\n", start) else content.find(b"\r\n\r\n", start)
        if end < 0:
            end = len(content)
        elif end > start:
            end += 2
        kept = _SUSPECT.sub(
            lambda field: b"" if self.removes(field[1], field[2]) else field[0],
            b"\n" + content[start:end],
        )[1:]
        added = "".join([f"{name}: {value}\r\n" for name, value in self.add]).encode()
        # An indented first line is body text. Without a gap it would continue our last field.
        gap = b"\r\n" if kept[:1] in (b" ", b"\t") else b""
        return b"".join((content[:start], added, gap, kept, memoryview(content)[end:]))


def _claims(value: bytes, hostname: str) -> bool:
    """Whether an Authentication-Results field names us as its author (RFC 8601 section 5)."""
    depth, name = 0, bytearray()
    for piece in re.findall(rb"\\.|[();]|[^();\\]+", value[:2000], re.DOTALL):
        if piece in (b"(", b")"):
            depth = max(0, depth + (1 if piece == b"(" else -1))
            name += b" "
        elif depth == 0:
            if piece == b";":
                break
            name += piece.lstrip(b"\\")
    else:
        if len(value) > 2000:
            return True
    claimed = bytes(name).replace(b'"', b" ").lower().split()
    return bool(claimed) and claimed[0].rstrip(b".") == hostname.encode()


def spam_fields(decision: Decision) -> list[Field]:
    """The fields that Sieve rules and mail clients know from SpamAssassin."""
    score = f"{decision.points:.1f}"
    spam = decision.verdict == "spam"
    status = f"{'Yes' if spam else 'No'}, score={score} required=5.0 verdict={decision.verdict}"
    return [
        *([("X-Spam-Flag", "YES")] if spam else []),
        ("X-Spam-Score", score),
        ("X-Spam-Level", "*" * min(math.floor(decision.points), MAX_STARS)),
        ("X-Spam-Status", status),
    ]


def own_field(decision: Decision, probability: float, scan_id: str, seal: str) -> Field:
    value = f"verdict={decision.verdict}; probability={probability:.6f}; id={scan_id}"
    return "X-Bayesmilter", f"{value}; reason={decision.reason}{seal}"


def authentication_results(hostname: str, signatures: Sequence[Signature]) -> Field:
    results = [
        f"dkim={s.result}" + (f" header.d={s.domain}" if s.domain else "") for s in signatures
    ]
    return "Authentication-Results", ";\r\n\t".join([hostname, *results])


def received(client: Client, hostname: str, scan_id: str) -> Field:
    """The trace that Postfix would have added, for mail that is held before it can."""
    helo = re.sub(r"[^\w.:\[\]-]", "?", client.helo[:255], flags=re.ASCII) or "unknown"
    literal = f"IPv6:{client.address}" if ":" in client.address else client.address
    hop = f"from {helo} (unknown [{literal}])\r\n\tby {hostname} with ESMTP id {scan_id}"
    return "Received", f"{hop};\r\n\t{formatdate(localtime=True)}"


def seal(signature: Signature, identity: str, secret: bytes) -> str:
    """Binds a DKIM result to one message, so that it can be trusted when read from a mailbox."""
    if signature.result in ("none", "temperror"):
        return ""
    claim = f"{signature.result}:{signature.domain}:{signature.aligned:d}"
    code = hmac.digest(secret, f"dkim {identity} {claim}".encode(), "sha256").hex()[:32]
    return f";\r\n\tdkim={claim}; seal={code}"


def unseal(fields: Fields, identity: str, secret: bytes) -> Signature:
    """The DKIM result that this site sealed into the message, if there is one."""
    if match := _SEAL.search(first(fields, OWN_FIELD)[:1000]):
        signature = Signature(cast(DkimResult, match[1]), match[2], match[3] == "1")
        if hmac.compare_digest(seal(signature, identity, secret)[-32:], match[4]):
            return signature
    return Signature()


def released(fields: Fields, hostname: str) -> list[Field]:
    """The fields that a held message is released with: its findings, less the spam verdict."""
    own = re.sub(r"^verdict=\w+", "verdict=released", first(fields, OWN_FIELD))
    results = first(fields, "authentication-results")
    ours = _claims(results.encode("latin-1"), hostname)
    return [
        ("X-Spam-Status", "No, score=0.0 required=5.0 verdict=released"),
        ("X-Bayesmilter", own),
        *([("Authentication-Results", results)] if ours else []),
    ]


def flagged(fields: Fields) -> bool | None:
    """Whether a filter's header calls the message spam. None if no filter has spoken."""
    if "verdict=" in first(fields, "x-spam-status"):
        # We have screened it. Other filters' fields may be the sender's own invention.
        return "x-spam-flag" in fields
    said = [
        first(fields, name).lower().startswith(word)
        for name, word in FILTER_FIELDS.items()
        if name in fields
    ]
    return any(said) if said else None
