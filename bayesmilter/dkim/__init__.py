"""DKIM verification (RFC 6376, 8301 and 8463)."""

from bayesmilter.dkim.verify import strongest, verify

__all__ = ["strongest", "verify"]
