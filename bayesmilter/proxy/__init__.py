"""The SMTP proxy, in front of Postfix or as its content filter."""

from bayesmilter.proxy.session import Session
from bayesmilter.proxy.shared import Shared, tls_context

__all__ = ["Session", "Shared", "tls_context"]
