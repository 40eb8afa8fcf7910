"""What passes between screening and a front end."""

from collections.abc import Awaitable, Callable
from typing import NamedTuple

from bayesmilter.mail.edits import Edits
from bayesmilter.smtp.codec import Reply
from bayesmilter.types import Decision


class Outcome(NamedTuple):
    """Either give the sender `refusal`, or pass the edited message on for `recipients`.

    The other recipients' copies are in the junk queue already.
    """

    decision: Decision
    scan_id: str
    refusal: Reply | None
    recipients: list[str]
    edits: Edits


class Receipt(NamedTuple):
    """The reply that the sender gets, and Postfix's name for the message."""

    reply: Reply
    queue_id: str = ""


CarryOut = Callable[[Outcome], Awaitable[Receipt]]
