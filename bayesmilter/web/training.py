"""Who taught what, taking it back, and approving the reports that were held."""

import re
from dataclasses import replace
from typing import cast, get_args

from starlette.exceptions import HTTPException
from starlette.responses import Response

from bayesmilter.learning import upkeep
from bayesmilter.mail.printable import plural
from bayesmilter.store import audit, reports
from bayesmilter.store.reports import Selection
from bayesmilter.types import Label, Source
from bayesmilter.web.request import PAGE_SIZE, PageRequest


def training(request: PageRequest) -> Response:
    selection = _selection(request)
    with request.site.database.read() as tx:
        tallies = reports.tally(tx, selection)
        rows = reports.find(
            tx, replace(selection, before=_number(request, "before")), PAGE_SIZE + 1
        )
    return request.page(
        "training",
        waiting=[tally for tally in tallies if tally.held],
        tallies=sorted((t for t in tallies if not t.held), key=lambda t: -t.latest)[:PAGE_SIZE],
        total=sum(tally.reports for tally in tallies),
        narrowed=selection != Selection(),
        rows=rows[:PAGE_SIZE],
        more=rows[PAGE_SIZE:],
    )


def change(request: PageRequest) -> Response:
    selection, action = _selection(request), request.asked("action")
    if selection == Selection() or action not in ("undo", "approve"):
        raise HTTPException(400, "Choose the reports first.")
    work = upkeep.undo if action == "undo" else upkeep.approve
    count = len(work(request.site.database, request.site.settings, selection))
    done = f"{'Undid' if action == 'undo' else 'Approved'} {plural(count, 'report')}."
    with request.site.database.write() as tx:
        audit.add(tx, request.actor, action, selection.user or "", done)
    return request.back_to("/training", [("good", done)])


def _selection(request: PageRequest) -> Selection:
    source, label, held = map(request.asked, ("source", "label", "held"))
    if source not in ("", *get_args(Source)) or label not in ("", *get_args(Label)):
        raise HTTPException(400, "No report has that source or label.")
    return Selection(
        user=request.asked("user") if request.asked("user") or source else None,
        sources=[cast(Source, source)] if source else None,
        label=cast(Label, label) or None,
        held=held == "yes" if held else None,
        sequence=_number(request, "report"),
    )


def _number(request: PageRequest, name: str) -> int | None:
    value = request.asked(name)
    if value and not re.fullmatch(r"[0-9]{1,18}", value):
        raise HTTPException(400, f"{name} is not a number.")
    return int(value) if value else None
