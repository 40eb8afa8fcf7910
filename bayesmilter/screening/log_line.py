"""The log line that each message gets."""

import logging
import os
from contextlib import suppress
from datetime import datetime

from bayesmilter.mail.printable import printable
from bayesmilter.screening.screened import Screened
from bayesmilter.types import Action

_STDERR = 2

log = logging.getLogger(__name__)


def log_outcome(screened: Screened, queue_id: str, action: Action, refusal: str) -> None:
    """Looks like any other line, but is written directly: `logging` takes twice as long."""
    if not log.isEnabledFor(logging.INFO):
        return
    mail, decision = screened.mail, screened.decision
    moment = datetime.now().isoformat(" ", "milliseconds").replace(".", ",")
    line = (
        f"{moment} INFO scan={screened.scan_id} queue={queue_id or '-'} verdict={decision.verdict}"
        f" score={decision.points:.1f} action={action} reason={decision.reason}"
        f" time={screened.seconds * 1000:.1f}ms client={screened.evidence.origin.address or '-'}"
        f" from={mail.sender!r} recipients={len(mail.recipients)}"
        f" to={','.join(mail.recipients)!r} message_id={screened.summary.message_id!r}"
        + (f" postfix={refusal!r}" if refusal else "")
    )
    with suppress(OSError):  # A full disk under the log must not stop the mail.
        os.write(_STDERR, f"{printable(line)}\n".encode())
