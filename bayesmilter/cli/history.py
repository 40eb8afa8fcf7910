"""`history`."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

from bayesmilter.cli.context import Json, open_site
from bayesmilter.cli.output import say, say_json, table, warn
from bayesmilter.cli.times import Since, Until, moment
from bayesmilter.errors import BayesmilterError
from bayesmilter.mail.printable import local_time

if TYPE_CHECKING:
    from bayesmilter.admin.fates import Fate
    from bayesmilter.store.history import Scan


def history(
    context: typer.Context,
    words: Annotated[list[str] | None, typer.Argument(help="In any field, or a scan id.")] = None,
    sender: Annotated[str, typer.Option(help="In the envelope's sender, or in From.")] = "",
    recipient: Annotated[str, typer.Option(help="An address, or a part of one.")] = "",
    subject: Annotated[str, typer.Option(help="A part of the subject.")] = "",
    queue_id: Annotated[str, typer.Option(help="Postfix's queue id.")] = "",
    message_id: Annotated[str, typer.Option(help="The Message-ID.")] = "",
    verdict: Annotated[str, typer.Option(help="ham, unsure, spam, untrained or unscanned.")] = "",
    action: Annotated[str, typer.Option(help="deliver, tag, divert, reject or defer.")] = "",
    since: Since = None,
    until: Until = None,
    limit: Annotated[int, typer.Option(min=0, help="The most to show; 0 for all.")] = 50,
    as_json: Json = False,
) -> None:
    """Find out what became of mail, newest first."""
    from itertools import islice

    from bayesmilter.admin import fates
    from bayesmilter.admin import history as scans
    from bayesmilter.screening.metrics import ACTIONS, VERDICTS
    from bayesmilter.store.history_index import Wanted

    for name, value, known in (("verdict", verdict, VERDICTS), ("action", action, ACTIONS)):
        if value and value.lower() not in known:
            raise BayesmilterError(f"--{name} must be one of {', '.join(known)}")
    wanted = Wanted(
        " ".join(words or []),
        verdict.lower(),
        action.lower(),
        since=None if since is None else moment(since),
        until=None if until is None else moment(until),
    )
    site = open_site(context)
    fields = scans.Fields(sender, recipient, subject, queue_id, message_id)
    found = scans.matching(site, wanted, fields)
    shown = ((scan, fates.of_scan(site, scan)) for scan in islice(found, limit or None))
    if as_json:
        for scan, its_fates in shown:
            say_json(described(scan, its_fates))
    elif rows := [row for scan, its_fates in shown for row in _rows(scan, its_fates)]:
        heads = ["time", "id", "verdict", ">score", "cause", "outcome", "recipient", "from"]
        table([*heads, "subject", "note"], rows)
    else:
        say(f"No such message in the last {site.settings.retention.history_days:g} days.")
    if next(found, None):
        warn(f"these are the newest {limit}; --limit 0 shows all")


def described(scan: "Scan", fates: "list[Fate]") -> dict[str, Any]:
    from bayesmilter.admin.history import cause

    return {
        "id": scan.id,
        "time": scan.at,
        "queue_id": scan.queue_id,
        "message_id": scan.message_id,
        "client": scan.client,
        "sender": scan.sender,
        "from": scan.author,
        "from_field": scan.from_field,
        "recipients": list(scan.recipients),
        "subject": scan.subject,
        "verdict": scan.verdict,
        "score": scan.points,
        "reason": scan.reason,
        "cause": cause(scan).sentence,
        "note": scan.note,
        "checks": [result._asdict() for result in scan.results],
        "action": scan.action,
        "outcomes": [
            {
                "recipient": fate.recipient,
                "state": fate.state,
                "junk_id": fate.copy and fate.copy.id,
            }
            for fate in fates
        ],
    }


def _rows(scan: "Scan", fates: "list[Fate]") -> list[list[object]]:
    """One for each recipient, since their outcomes can differ."""
    from bayesmilter.admin.history import cause

    judged: list[object] = [local_time(scan.at), scan.id, scan.verdict, scan.points]
    about = [(scan.author or scan.sender or "<>")[:40], scan.subject[:50], scan.note]
    outcomes = [(fate.state, fate.recipient) for fate in fates] or [(scan.action, "-")]
    return [[*judged, cause(scan).code, *outcome, *about] for outcome in outcomes]
