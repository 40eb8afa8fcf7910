"""Takes a complete message to its end. The reply is 250 only if every copy is safe."""

import logging
import re

from bayesmilter import smtp
from bayesmilter.errors import RelayError
from bayesmilter.frontends.proxy.relay import Envelope, Relay
from bayesmilter.frontends.proxy.shared import Shared
from bayesmilter.screening import Screened
from bayesmilter.smtp import Peer, replies
from bayesmilter.smtp.codec import Reply, from_xtext
from bayesmilter.types import Client, Mail

UNAVAILABLE = "[UNAVAILABLE]"

# RFC 3848, in the topmost field, which is the one that Postfix has just written.
_AUTHENTICATED = re.compile(
    rb"Received:[^\n]*+(?:\n\t[^\n]*+){0,9}?\n\tby \S+ \([^)\n]*\) with (?:E|UTF8)SMTPS?A\s"
)

log = logging.getLogger(__name__)


async def deliver(
    shared: Shared, relay: Relay, peer: Peer, envelope: Envelope, content: bytes
) -> Reply:
    screener = shared.front_end.screener
    screened = await screener.screen(_mail(shared, peer, envelope, content))
    refusal = queue_id = ""
    if screened.decision.action == "reject":
        reply = replies.SPAM
    elif screened.decision.action == "defer":
        reply = replies.TRY_LATER
    elif not screened.remaining:
        reply = Reply(f"250 2.0.0 Ok: queued as {screened.scan_id}".encode())
    else:
        reply = await _relay(shared, relay, envelope, screened)
        queue_id = smtp.queue_id(reply)
        if not reply.ok:
            refusal = str(reply)
            await screener.unhold(screened)
    screener.finish(screened, queue_id, refusal)
    return reply


def upstream_failed(shared: Shared, error: RelayError) -> Reply:
    shared.front_end.metrics.count("upstream_errors")
    log.error("mail deferred: %s", error)
    return replies.TRY_LATER


async def _relay(shared: Shared, relay: Relay, envelope: Envelope, screened: Screened) -> Reply:
    content = shared.front_end.screener.edits(screened).apply(screened.mail.content)
    try:
        return await relay.data(envelope, screened.remaining, content)
    except RelayError as error:
        return upstream_failed(shared, error)


def _mail(shared: Shared, peer: Peer, envelope: Envelope, content: bytes) -> Mail:
    recipients = tuple(dict.fromkeys([recipient for recipient, _ in envelope.recipients]))
    if shared.settings.mode == "front":
        client = Client(peer.address, peer.greeting.partition(" ")[2])
        return Mail(content, envelope.sender, recipients, client)
    known = {name: from_xtext(v) for name, v in envelope.forwarded.items() if v != UNAVAILABLE}
    address = known.get("ADDR", "").lower().removeprefix("ipv6:")
    client = Client(address, known.get("HELO", ""), bool(_AUTHENTICATED.match(content)))
    # Only smtpd_proxy_filter says that the message has no queue id yet. In doubt, it has one.
    queued = envelope.forwarded.get("IDENT") != UNAVAILABLE or not address
    return Mail(content, envelope.sender, recipients, client, queued, traced=True)
