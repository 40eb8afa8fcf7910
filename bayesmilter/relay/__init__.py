"""The SMTP client that talks to Postfix."""

from bayesmilter.relay.client import Upstream, queue_id, submit
from bayesmilter.relay.identity import Peer, greet, introduce

__all__ = ["Peer", "Upstream", "greet", "introduce", "queue_id", "submit"]
