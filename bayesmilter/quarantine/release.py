"""Hands a held message to Postfix's release port, without its spam verdict."""

import asyncio
import ipaddress
import math
import re
from contextlib import suppress

from bayesmilter import smtp
from bayesmilter.config import Settings
from bayesmilter.mail import headers
from bayesmilter.mail.edits import Edits
from bayesmilter.mail.message import first, parse
from bayesmilter.store.held import Copy
from bayesmilter.types import Client

RELEASE_SECONDS = 60

_HOP = re.compile(r"from (\S+) \(\S+ \[(?:IPv6:)?([0-9a-fA-F.:]+)\]")


def deliver(copy: Copy, content: bytes, settings: Settings) -> str:
    """Returns Postfix's queue id, or raises RelayError."""
    held = parse(content).fields
    fields = headers.released(held)
    # Forged results were removed before the message was held.
    unflagged = Edits(fields, settings.hostname, own_hops=math.inf).apply(content)
    return submit(
        copy.sender, copy.recipient, unflagged, settings, _client(first(held, "received"))
    )


def submit(
    sender: str, recipient: str, content: bytes, settings: Settings, client: Client | None = None
) -> str:
    port, hostname = settings.junk.release_to, settings.hostname
    return asyncio.run(
        smtp.submit(port, RELEASE_SECONDS, hostname, sender, recipient, content, client)
    )


def _client(received: str) -> Client:
    """From the topmost Received field, which Postfix wrote, or we did."""
    if hop := _HOP.match(received):
        with suppress(ValueError):
            return Client(str(ipaddress.ip_address(hop[2])), hop[1])
    return Client()
