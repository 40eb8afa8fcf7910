"""`train`."""

import typer

from bayesmilter.cli import sources
from bayesmilter.cli.context import Json, open_site
from bayesmilter.cli.output import Skips, progress, say, say_json, table
from bayesmilter.errors import BayesmilterError
from bayesmilter.mail.printable import plural


def train(
    context: typer.Context,
    ham: sources.Ham = None,
    spam: sources.Spam = None,
    imap: sources.Imap = False,
    limit: sources.Limit = sources.DEFAULT_LIMIT,
    as_json: Json = False,
) -> None:
    """Learn from mail that is known to be good or spam."""
    from bayesmilter.admin.status import current
    from bayesmilter.learning.train import train
    from bayesmilter.mail.mailboxes import Finder

    if not (ham or spam or imap):
        raise BayesmilterError("name some mail: --ham PATH, --spam PATH or --imap")
    site, skipped, unread = open_site(context), Skips(), Skips()
    with Finder(skipped) as finder:
        mail = sources.labelled(finder, site.settings, ham, spam, limit * imap, unread)
        outcomes = train(site.database, site.settings, progress(mail, "Learning"), skipped)
    if not outcomes:
        raise BayesmilterError("found no mail to learn")
    now = current(site)
    kinds, labels = ("learned", "corrected", "known"), ("ham", "spam")
    counts = {
        a: {b: sum(n for key, n in outcomes.items() if key == (a, b)) for b in kinds}
        for a in labels
    }
    if as_json:
        say_json({**counts, "skipped": skipped.count, "ready": now.ready})
    else:
        table(["", *[f">{kind}" for kind in kinds]], [[a, *counts[a].values()] for a in labels])
        say(
            f"The model knows {now.ham} ham and {now.spam} spam."
            + ("" if now.ready else f" {now.warnings[0]}")
        )
    if unread.count:
        raise BayesmilterError(f"{plural(unread.count, 'account')} could not be read")
