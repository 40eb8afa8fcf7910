"""Mails each recipient a list of their newly held mail."""

from bayesmilter.config import Settings
from bayesmilter.errors import ConfigError, RelayError
from bayesmilter.mail.printable import plural
from bayesmilter.quarantine import letters
from bayesmilter.store import Database, held, model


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
        subject = f"{plural(len(copies), 'message')} held as spam"
        try:
            letters.send("digest", subject, owner, copies, secret, settings)
        except RelayError as error:
            failures.append(f"{owner}: {error}")
            continue
        with database.write() as tx:
            held.mark_digested(tx, copies)
        sent += 1
    return sent, failures
