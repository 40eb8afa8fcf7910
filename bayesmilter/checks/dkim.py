"""Checks each signature of a message. Malformed input is a result, never an exception."""

import asyncio
import base64
import logging
import re
from functools import lru_cache
from typing import Any

import dkim
import dkim.util

from bayesmilter.checks.dkim_body import STEP, body_hash
from bayesmilter.checks.inquiry import Inquiry
from bayesmilter.checks.resolver import Resolver
from bayesmilter.errors import DnsError
from bayesmilter.mail.message import header_start
from bayesmilter.types import CheckResult

MAX_SIGNATURES = 5
MAX_HEADER_BYTES = 128 * 1024
MAX_HEADER_LINES = 2000
MAX_SIGNATURE_BYTES = 4096
MAX_SIGNED_FIELDS = 200
MAX_KEY_BITS = 8192

_NAME = re.compile(rb"(?=.{1,200}$)[\w-]{1,63}(?:\.[\w-]{1,63})*")
_LONG_GAP = re.compile(rb"\s{40}")
_KEY_TYPES = {b"rsa-sha256": b"rsa", b"ed25519-sha256": b"ed25519"}
_SILENT = logging.Logger("dkimpy", logging.CRITICAL)


async def check(inquiry: Inquiry) -> list[CheckResult]:
    """The result of each signature, in order."""
    content, parsed_fields, body = inquiry.message
    if "dkim-signature" not in parsed_fields:
        return []
    header = content[header_start(content) : body]
    if len(header) > MAX_HEADER_BYTES or header.count(b"\n") > MAX_HEADER_LINES:
        return [CheckResult("dkim", "permerror")]
    try:
        fields = dkim.rfc822_parse(header)[0]
    except (dkim.DKIMException, IndexError):
        return [CheckResult("dkim", "permerror")]
    message = _Message(content, body, fields, inquiry.resolver)
    signatures = [field for field in fields if field[0].lower() == b"dkim-signature"]
    checks = [
        message.check(f, inquiry.author, inquiry.seconds) for f in signatures[:MAX_SIGNATURES]
    ]
    return [await checks[0]] if len(checks) == 1 else list(await asyncio.gather(*checks))


class _Message:
    def __init__(
        self, content: bytes, body: int, fields: list[list[bytes]], resolver: Resolver
    ) -> None:
        self._content = content
        self._body = body
        self._fields = fields
        self._resolver = resolver
        self._hashes: dict[bool, tuple[bytes, int]] = {}
        self._hashing = asyncio.Lock()

    async def check(self, field: list[bytes], author: str, seconds: float) -> CheckResult:
        domain = ""
        try:
            tags = _tags(field[1])
            domain = tags[b"d"].decode().lower()
            async with asyncio.timeout(seconds):
                result = await self._result(field, tags)
        except (DnsError, TimeoutError):
            result = "temperror"
        except Exception:  # dkimpy lets IndexError, ValueError and others escape.
            result = "permerror"
        # Without the public suffix list, only a domain's own parent can vouch for it.
        own = "." in domain and f".{author.rpartition('@')[2]}".endswith(f".{domain}")
        return CheckResult("dkim", result, domain, result == "pass" and own)

    async def _result(self, field: list[bytes], tags: dict[bytes, bytes]) -> str:
        names = [name.strip().lower() for name in tags[b"h"].split(b":")]
        if b"from" not in names or len(names) > MAX_SIGNED_FIELDS:
            return "permerror"
        if tags[b"a"] not in _KEY_TYPES:
            return "policy"  # RFC 8301 retires rsa-sha1.
        digest, length = await self._body_hash(tags.get(b"c", b"").endswith(b"/relaxed"))
        if b"l" in tags and int(tags[b"l"]) < length:
            return "policy"
        if base64.b64decode(tags.pop(b"bh")) != digest:
            return "fail"

        name = b"%s._domainkey.%s" % (tags[b"s"], tags[b"d"])
        texts = [b"".join(r.strings) for r in await self._resolver.records(name.decode(), "TXT")]
        verifier = dkim.DKIM(logger=_SILENT)
        verifier.headers = [f for f in self._fields if f[0].lower() in names]
        verifier.pk, verifier.keysize, verifier.ktag, verifier.seqtlsrpt = _key(
            next((text for text in texts if b"p=" in text), b"")
        )
        if verifier.ktag != _KEY_TYPES[tags[b"a"]]:
            return "permerror"
        # With bh= taken out of the tags, dkimpy checks the header's signature alone.
        return "pass" if verifier.verify_sig_process(tags, names, field, None) else "fail"

    async def _body_hash(self, relaxed: bool) -> tuple[bytes, int]:
        async with self._hashing:
            if relaxed not in self._hashes:
                arguments = (self._content, self._body, relaxed)
                if len(self._content) > STEP:
                    self._hashes[relaxed] = await asyncio.to_thread(body_hash, *arguments)
                else:
                    self._hashes[relaxed] = body_hash(*arguments)
        return self._hashes[relaxed]


def _tags(value: bytes) -> dict[bytes, bytes]:
    # dkimpy's patterns for a signature backtrack over white space.
    if len(value) > MAX_SIGNATURE_BYTES or _LONG_GAP.search(value):
        raise ValueError("oversized signature")
    tags: dict[bytes, bytes] = dkim.util.parse_tag_value(value)
    dkim.validate_signature_fields(tags)
    if not (_NAME.fullmatch(tags[b"d"]) and _NAME.fullmatch(tags[b"s"])):
        raise ValueError("malformed domain or selector")
    return tags


@lru_cache(maxsize=1000)
def _key(record: bytes) -> tuple[Any, int, bytes, bool]:
    if len(record) > MAX_SIGNATURE_BYTES:
        raise ValueError("oversized key")
    key, bits, kind, for_reports = dkim.evaluate_pk("", record)
    if kind == b"rsa" and (bits > MAX_KEY_BITS or key["publicExponent"].bit_length() > 64):
        raise ValueError("oversized key")
    return key, bits, kind, for_reports
