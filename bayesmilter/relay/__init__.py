"""The SMTP client that talks to Postfix."""

from bayesmilter.relay.client import Upstream, submit

__all__ = ["Upstream", "submit"]
