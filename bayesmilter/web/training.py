"""Who taught what, taking it back, and approving the reports that were held."""

import re
from dataclasses import replace
from typing import cast, get_args

from starlette.exceptions import HTTPException
from starlette.responses import Response

from bayesmilter.learning import upkeep
from bayesmilter.printable import plural
from bayesmilter.store import audit, reports
from bayesmilter.store.reports import Selection
from bayesmilter.types import Label, Source
from bayesmilter.web.visit import PAGE_SIZE, Visit


def training(visit: Visit) -> Response:
    selection = _selection(visit)
    with visit.site.database.read() as tx:
        teachers = reports.teachers(tx, selection)
        rows = reports.find(tx, replace(selection, before=_number(visit, "before")), PAGE_SIZE + 1)
    return visit.page(
        "training",
        waiting=[teacher for teacher in teachers if teacher.held],
        teachers=sorted((t for t in teachers if not t.held), key=lambda t: -t.latest)[:PAGE_SIZE],
        total=sum(teacher.reports for teacher in teachers),
        narrowed=selection != Selection(),
        rows=rows[:PAGE_SIZE],
        more=rows[PAGE_SIZE:],
    )


def change(visit: Visit) -> Response:
    selection, action = _selection(visit), visit.asked("action")
    if selection == Selection() or action not in ("undo", "approve"):
        raise HTTPException(400, "Choose the reports first.")
    work = upkeep.undo if action == "undo" else upkeep.approve
    count = len(work(visit.site.database, visit.site.settings, selection))
    done = f"{'Undid' if action == 'undo' else 'Approved'} {plural(count, 'report')}."
    with visit.site.database.write() as tx:
        audit.add(tx, visit.actor, action, selection.user or "", done)
    return visit.back_to("/training", [("good", done)])


def _selection(visit: Visit) -> Selection:
    source, label, held = map(visit.asked, ("source", "label", "held"))
    if source not in ("", *get_args(Source)) or label not in ("", *get_args(Label)):
        raise HTTPException(400, "No report has that source or label.")
    return Selection(
        user=visit.asked("user") if visit.asked("user") or source else None,
        sources=[cast(Source, source)] if source else None,
        label=cast(Label, label) or None,
        held=held == "yes" if held else None,
        sequence=_number(visit, "report"),
    )


def _number(visit: Visit, name: str) -> int | None:
    value = visit.asked(name)
    if value and not re.fullmatch(r"[0-9]{1,18}", value):
        raise HTTPException(400, f"{name} is not a number.")
    return int(value) if value else None
