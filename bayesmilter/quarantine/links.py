"""The signed, expiring token that lets a recipient see their own held mail."""

import base64
import hmac
import time
from typing import NamedTuple

from bayesmilter.config.console import Digest
from bayesmilter.mail.raw import to_bytes, to_text
from bayesmilter.types import DAY


class Link(NamedTuple):
    owner: str
    expired: bool


def url_for(owner: str, secret: bytes, digest: Digest) -> str:
    expires = time.time() + digest.link_days * DAY
    return f"{digest.url.rstrip('/')}/mine/{sign(owner, expires, secret)}"


def sign(owner: str, expires: float, secret: bytes) -> str:
    claim = f"{int(expires):x}.{base64.urlsafe_b64encode(to_bytes(owner)).decode().rstrip('=')}"
    return f"{claim}.{_code(claim, secret)}"


def verified(token: str, secret: bytes) -> Link | None:
    """None if the token is forged or cut."""
    claim, _, code = token.rpartition(".")
    if not token.isascii() or not hmac.compare_digest(code, _code(claim, secret)):
        return None
    expires, _, owner = claim.partition(".")
    return Link(to_text(base64.urlsafe_b64decode(owner + "==")), int(expires, 16) <= time.time())


def _code(claim: str, secret: bytes) -> str:
    return hmac.digest(secret, f"link {claim}".encode(), "sha256").hex()[:40]
