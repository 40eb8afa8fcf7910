"""Mails each recipient a list of their newly held mail."""

import email.policy
import time
from email.message import EmailMessage
from email.utils import formatdate, make_msgid

from bayesmilter.config import Settings
from bayesmilter.config.console import Digest
from bayesmilter.errors import ConfigError, RelayError
from bayesmilter.mail.printable import plural
from bayesmilter.mail.raw import to_bytes
from bayesmilter.mail.rendering import Templates
from bayesmilter.quarantine import links
from bayesmilter.quarantine.release import submit
from bayesmilter.store import Database, held, model
from bayesmilter.store.held import Copy
from bayesmilter.types import DAY

MAX_LISTED = 100

_templates = Templates("bayesmilter.quarantine")


def send_digests(database: Database, settings: Settings) -> tuple[int, list[str]]:
    """How many were sent, and why the others were not. Their mail is listed next time."""
    if not settings.digest:
        raise ConfigError("digests need a [digest] table with sender and url")
    with database.read() as tx:
        owners, secret = held.undigested_owners(tx), model.secret(tx)
    sent, failures = 0, []
    for owner in owners:
        with database.read() as tx:
            copies = held.undigested(tx, owner)
        if not copies:
            continue
        # An owner can be a bare login name, but only if the admin mapped these recipients to it.
        recipient = owner if "@" in owner else copies[0].recipient
        content = _compose(recipient, copies, secret, settings, settings.digest)
        try:
            # The null sender: a digest that cannot be delivered must not bounce.
            submit("", recipient, content, settings)
        except RelayError as error:
            failures.append(f"{owner}: {error}")
            continue
        with database.write() as tx:
            held.mark_digested(tx, copies)
        sent += 1
    return sent, failures


def _compose(
    recipient: str, copies: list[Copy], secret: bytes, settings: Settings, digest: Digest
) -> bytes:
    expires = time.time() + digest.link_days * DAY
    values = {
        "copies": copies[:MAX_LISTED],
        "total": len(copies),
        "recipient": recipient,
        "link": f"{digest.url.rstrip('/')}/mine/{links.sign(copies[0].owner, expires, secret)}",
        "link_days": f"{digest.link_days:g}",
        "keep_days": f"{settings.junk.keep_days:g}",
    }
    message = EmailMessage(email.policy.SMTP)
    message["From"] = f"Spam filter <{digest.sender}>"
    message["Subject"] = f"{plural(len(copies), 'message')} held as spam"
    message["Date"] = formatdate(localtime=True)
    message["Message-ID"] = make_msgid(domain=settings.hostname)
    message["Auto-Submitted"] = "auto-generated"
    text, html = (_templates.render(f"digest.{kind}", **values) for kind in ("txt", "html"))
    message.set_content(text, cte="quoted-printable")
    message.add_alternative(html, "html", cte="quoted-printable")
    # The address goes in as Postfix accepted it; the library would rewrite an unusual one.
    return to_bytes(f"To: <{recipient}>\r\n") + message.as_bytes()
