"""`train` and `undo`."""

import re
import time
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from bayesmilter.cli import sources
from bayesmilter.cli.context import Json, open_site
from bayesmilter.cli.output import Skips, progress, say, say_json, table
from bayesmilter.errors import BayesmilterError
from bayesmilter.mail.printable import local_time, plural

if TYPE_CHECKING:
    from bayesmilter.store import Database
    from bayesmilter.store.reports import Vote

LISTED = 20

_WHEN = "A local date and time, as 2030-01-31 or 2030-01-31T08:00, or an age, as 90m, 12h or 7d."
_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 604800}


def train(
    context: typer.Context,
    ham: sources.Ham = None,
    spam: sources.Spam = None,
    imap: sources.Imap = False,
    limit: sources.Limit = sources.DEFAULT_LIMIT,
    as_json: Json = False,
) -> None:
    """Learn from mail that is known to be good or spam."""
    from bayesmilter.admin.status import gather
    from bayesmilter.learning.train import train
    from bayesmilter.mail.mailboxes import Finder

    if not (ham or spam or imap):
        raise BayesmilterError("name some mail: --ham PATH, --spam PATH or --imap")
    (database, settings), skipped, unread = open_site(context), Skips(), Skips()
    with Finder(skipped) as finder:
        mail = sources.labelled(finder, settings, ham, spam, limit * imap, unread)
        outcomes = train(database, settings, progress(mail, "Learning"), skipped)
    if not outcomes:
        raise BayesmilterError("found no mail to learn")
    with database.read() as tx:
        now = gather(tx, settings)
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


def undo(
    context: typer.Context,
    messages: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[PATH_OR_ID]...", help="Mail files, or scan ids, queue ids or Message-IDs."
        ),
    ] = None,
    message: Annotated[
        list[str] | None, typer.Option(metavar="PATH_OR_ID", help="The same.")
    ] = None,
    user: Annotated[str | None, typer.Option(help="Reports made by this user.")] = None,
    sender: Annotated[str | None, typer.Option(help="Mail from this address or domain.")] = None,
    source: Annotated[
        str | None,
        typer.Option(help="train, console, imap, push, release, trap, answered or self."),
    ] = None,
    since: Annotated[str | None, typer.Option(metavar="WHEN", help=_WHEN)] = None,
    until: Annotated[str | None, typer.Option(metavar="WHEN", help="Likewise.")] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only show what would go.")] = False,
    as_json: Json = False,
) -> None:
    """Take back the reports that meet every condition given."""
    from typing import get_args

    from bayesmilter.learning import upkeep
    from bayesmilter.store import reports
    from bayesmilter.types import Source

    known: dict[str, Any] = {name: name for name in get_args(Source)}
    if source is not None and source.lower() not in known:
        raise BayesmilterError(f"--source must be one of {', '.join(known)}")
    if "" in (user, sender):
        raise BayesmilterError("--user and --sender cannot be empty")
    (database, settings), names = open_site(context), [*(messages or []), *(message or [])]
    selection = reports.Selection(
        messages=_identities(database, names) if names else None,
        user=user and settings.users.canonical(user),
        sender=sender,
        sources=None if source is None else [known[source.lower()]],
        since=None if since is None else _moment(since),
        until=None if until is None else _moment(until),
    )
    if selection == reports.Selection():
        raise BayesmilterError("say what to undo: a message, --user, --sender, --source or --since")
    if dry_run:
        with database.read() as tx:
            votes = reports.find(tx, selection)
    else:
        votes = upkeep.undo(database, settings, selection)
    if names and not votes and not any(map(sources.is_path, names)):
        raise BayesmilterError(f"{names[0]} is not a file, nor the id of a message that was taught")
    if as_json:
        say_json({"reports": len(votes), "dry_run": dry_run})
    else:
        _list_votes(votes)
        say(f"{'Would undo' if dry_run else 'Undid'} {plural(len(votes), 'report')}.")


def _list_votes(votes: "list[Vote]") -> None:
    if votes:
        table(
            ["time", "user", "source", "label", "from", "subject"],
            [
                [
                    local_time(v.at),
                    v.reporter or "-",
                    v.source,
                    v.label,
                    v.author[:40],
                    v.subject[:50],
                ]
                for v in votes[-LISTED:]
            ],
        )
    if len(votes) > LISTED:
        say(f"... and {len(votes) - LISTED} earlier.")


def _moment(text: str) -> float:
    if age := re.fullmatch(r"(\d{1,9}(?:\.\d+)?) ?([smhdw])", text.strip().lower()):
        return time.time() - float(age[1]) * _SECONDS[age[2]]
    try:
        return datetime.fromisoformat(text.strip()).timestamp()
    except ValueError:
        raise BayesmilterError(f"{text!r} is not a time. {_WHEN}") from None


def _identities(database: "Database", names: list[str]) -> list[str]:
    from bayesmilter.mail.identity import summarise
    from bayesmilter.mail.mailboxes import Finder, contents
    from bayesmilter.mail.message import parse
    from bayesmilter.store import history

    found, skipped = [], Skips()
    for name in names:
        if sources.is_path(name):
            with Finder(skipped) as finder:
                mail = contents(finder.find([Path(name)]), skipped)
                found += [summarise(parse(content)).identity for _, content in mail]
        else:
            with database.read() as tx:
                found += [scan.identity for scan in history.named(tx, name)]
            found += [name, f"<{name.strip('<>')}>"]
    return [name for name in found if name]
