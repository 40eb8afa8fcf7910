"""`feedback`."""

from typing import Annotated

import typer

from bayesmilter.cli.context import Json, actor, group, open_site
from bayesmilter.cli.output import fail_with, say, say_json, table
from bayesmilter.errors import BayesmilterError
from bayesmilter.mail.printable import ago, plural

app = group("Learn from users' mailboxes.")

User = Annotated[str, typer.Argument(help="Whose held reports.")]


@app.command()
def sync(context: typer.Context, as_json: Json = False) -> None:
    """Make one pass over the IMAP accounts and the push spool."""
    from bayesmilter.imap.spool import learn_spool, note_spool_read
    from bayesmilter.imap.watcher import describe, sync_all
    from bayesmilter.learning.automatic import learn_due

    database, settings = open_site(context)
    if not (settings.imap or settings.learning.spool):
        raise BayesmilterError("nothing to read: add an [[imap]] table or learning.spool")
    passes = list(sync_all(database, settings))
    if settings.learning.spool:
        passes.append(("(spool)", learn_spool(database, settings, settings.learning.spool)))
        note_spool_read(database)
    own = learn_due(database, settings)
    errors = {name: found for name, found in passes if isinstance(found, str)}
    read = {name: found for name, found in passes if not isinstance(found, str)}
    if as_json:
        counts = {
            name: {" ".join(key): n for key, n in found.items()} for name, found in read.items()
        }
        say_json({"accounts": counts, "errors": errors, "self_trained": own})
    else:
        for name, found in read.items():
            if found:
                say(f"{name}: {describe(found)}")
        say(f"Read {plural(len(read), 'account')}; self-trained on {plural(own, 'message')}.")
    fail_with(list(errors.values()))


@app.command()
def held(context: typer.Context, as_json: Json = False) -> None:
    """List the reports that wait for approval."""
    from bayesmilter.store import reports

    with open_site(context)[0].read() as tx:
        waiting = reports.tally(tx, reports.Selection(held=True))
    if as_json:
        for row in waiting:
            say_json(
                {"user": row.reporter, "label": row.label, "why": row.held, "reports": row.reports}
            )
    elif waiting:
        rows = [
            [row.reporter, row.label, row.reports, row.held, ago(row.latest)] for row in waiting
        ]
        table(["user", "label", ">reports", "why", "latest"], rows)
    else:
        say("No report is waiting.")


@app.command()
def approve(context: typer.Context, user: User) -> None:
    """Learn a user's held reports."""
    _settle(context, user, "approve", "Approved")


@app.command()
def discard(context: typer.Context, user: User) -> None:
    """Throw a user's held reports away."""
    _settle(context, user, "undo", "Discarded")


def _settle(context: typer.Context, user: str, action: str, verb: str) -> None:
    from bayesmilter.learning import upkeep
    from bayesmilter.store import audit, reports

    database, settings = open_site(context)
    owner, work = (
        settings.users.canonical(user),
        upkeep.approve if action == "approve" else upkeep.undo,
    )
    votes = work(database, settings, reports.Selection(user=owner, held=True))
    if not votes:
        raise BayesmilterError(f"{owner} has no held reports")
    done = f"{verb} {plural(len(votes), 'report')}."
    with database.write() as tx:
        audit.add(tx, actor(), action, owner, done)
    say(done)
