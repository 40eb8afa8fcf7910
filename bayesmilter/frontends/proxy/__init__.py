"""The SMTP proxy, in front of Postfix or as its content filter."""

from bayesmilter.frontends.proxy.session import ProxySession
from bayesmilter.frontends.proxy.shared import Shared, tls_context

__all__ = ["ProxySession", "Shared", "tls_context"]
