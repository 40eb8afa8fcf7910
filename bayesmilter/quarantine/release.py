"""Hands a held message to Postfix's release port, without its spam verdict."""

import asyncio

from bayesmilter import smtp
from bayesmilter.config import Settings
from bayesmilter.mail import headers
from bayesmilter.mail.message import parse
from bayesmilter.store.held import Copy

RELEASE_SECONDS = 60


def deliver(copy: Copy, content: bytes, settings: Settings) -> str:
    """Returns Postfix's queue id, or raises RelayError."""
    fields = headers.released(parse(content).fields, settings.hostname)
    unflagged = headers.Edits(fields, settings.hostname).apply(content)
    return submit(copy.sender, copy.recipient, unflagged, settings)


def submit(sender: str, recipient: str, content: bytes, settings: Settings) -> str:
    port, hostname = settings.junk.release_to, settings.hostname
    return asyncio.run(smtp.submit(port, RELEASE_SECONDS, hostname, sender, recipient, content))
