"""Carries the checks' results in X-Bayesmilter, from the wire to a mailbox.

A keyed code binds them to one message, so that they can be neither forged nor moved. Version 1
has no `v=`, and holds one DKIM result.
"""

import hmac
import re
from collections.abc import Sequence
from functools import lru_cache

from bayesmilter.mail.headers import OWN_FIELD
from bayesmilter.mail.message import Fields, first
from bayesmilter.types import CheckResult

VERSION = 2

_RESULT = re.compile(r"\s([\w-]+)=([\w-]+):([\w.-]*):([01]);", re.ASCII)
_VERSION = re.compile(r"\sv=(\d+);")
_CODE = re.compile(r"\sseal=([0-9a-f]{32})")


def seal(results: Sequence[CheckResult], identity: str, secret: bytes) -> str:
    """The text to append to our field."""
    results = [result for result in results if result.outcome != "none"]
    if not results:
        return ""
    claims = [f"{result.check}={_value(result)}" for result in results]
    code = _code(f"v{VERSION} {identity} {' '.join(claims)}", secret)
    return "".join([f";\r\n\t{claim}" for claim in claims]) + f"; v={VERSION}; seal={code}"


def unseal(fields: Fields, identity: str, secret: bytes) -> tuple[CheckResult, ...]:
    """The results that this site sealed into the message, if there are any."""
    text = first(fields, OWN_FIELD)[:10_000]
    results = tuple(
        CheckResult(check, outcome, domain, aligned == "1")
        for check, outcome, domain, aligned in _RESULT.findall(text)
    )
    code = _CODE.search(text)
    if not (code and results):
        return ()
    if _VERSION.search(text):
        expected = seal(results, identity, secret)[-32:]
    else:
        results = results[:1]
        expected = _code(f"{results[0].check} {identity} {_value(results[0])}", secret)
    return results if hmac.compare_digest(expected, code[1]) else ()


def _value(result: CheckResult) -> str:
    return f"{result.outcome}:{result.domain}:{result.aligned:d}"


def _code(text: str, secret: bytes) -> str:
    code = _keyed(secret).copy()
    code.update(text.encode())
    return code.hexdigest()[:32]


@lru_cache(maxsize=1)
def _keyed(secret: bytes) -> hmac.HMAC:
    return hmac.new(secret, digestmod="sha256")
