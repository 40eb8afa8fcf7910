"""The mail that we write to a recipient. Each letter carries a link to their held mail."""

import email.policy
from collections.abc import Sequence
from email.message import EmailMessage
from email.utils import formatdate, make_msgid

from bayesmilter.config import Settings
from bayesmilter.mail.raw import to_bytes
from bayesmilter.mail.rendering import Templates
from bayesmilter.quarantine import links
from bayesmilter.quarantine.release import submit
from bayesmilter.store.held import Copy

_templates = Templates("bayesmilter.quarantine")


def send(
    template: str,
    subject: str,
    owner: str,
    copies: Sequence[Copy],
    secret: bytes,
    settings: Settings,
) -> None:
    """Raises RelayError."""
    digest = settings.digest
    assert digest
    # An owner can be a bare login name, but only if the admin mapped these recipients to it.
    recipient = copies[0].recipient if copies and "@" not in owner else owner
    values = {
        "copies": copies,
        "recipient": recipient,
        "link": links.url_for(owner, secret, digest),
        "link_days": f"{digest.link_days:g}",
        "keep_days": f"{settings.junk.keep_days:g}",
    }
    message = EmailMessage(email.policy.SMTP)
    message["From"] = f"Spam filter <{digest.sender}>"
    message["Subject"] = subject
    message["Date"] = formatdate(localtime=True)
    message["Message-ID"] = make_msgid(domain=settings.hostname)
    message["Auto-Submitted"] = "auto-generated"
    text, html = (_templates.render(f"{template}.{kind}", **values) for kind in ("txt", "html"))
    message.set_content(text, cte="quoted-printable")
    message.add_alternative(html, "html", cte="quoted-printable")
    # The address goes in as Postfix accepted it; the library would rewrite an unusual one.
    content = to_bytes(f"To: <{recipient}>\r\n") + message.as_bytes()
    # The null sender: a letter that cannot be delivered must not bounce.
    submit("", recipient, content, settings)
