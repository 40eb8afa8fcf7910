"""The signed, expiring token that lets a recipient see their own held mail."""

import base64
import hmac
import time

from bayesmilter.mail.raw import to_bytes, to_text


def sign(owner: str, expires: float, secret: bytes) -> str:
    claim = f"{int(expires):x}.{base64.urlsafe_b64encode(to_bytes(owner)).decode().rstrip('=')}"
    return f"{claim}.{_code(claim, secret)}"


def owner_of(token: str, secret: bytes) -> str | None:
    """Whose token it is, or None if it is forged or has expired."""
    claim, _, code = token.rpartition(".")
    if not token.isascii() or not hmac.compare_digest(code, _code(claim, secret)):
        return None
    expires, _, owner = claim.partition(".")
    return (
        to_text(base64.urlsafe_b64decode(owner + "==")) if int(expires, 16) > time.time() else None
    )


def _code(claim: str, secret: bytes) -> str:
    return hmac.digest(secret, f"link {claim}".encode(), "sha256").hex()[:40]
