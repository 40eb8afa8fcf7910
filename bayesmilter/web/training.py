"""Who taught what, taking it back, and approving the reports that wait."""

import re
from dataclasses import replace
from typing import cast, get_args

from starlette.exceptions import HTTPException
from starlette.responses import Response

from bayesmilter.admin import training
from bayesmilter.mail.printable import plural
from bayesmilter.store.reports import Selection
from bayesmilter.types import Label, Source
from bayesmilter.web.request import PAGE_SIZE, PageRequest


def listing(request: PageRequest) -> Response:
    selection = _selection(request)
    tallies = training.tally(request.site, selection)
    page = replace(selection, before=_number(request, "before"))
    rows = training.find(request.site, page, PAGE_SIZE + 1)
    return request.page(
        "training",
        waiting=[tally for tally in tallies if tally.waiting],
        tallies=sorted((t for t in tallies if not t.waiting), key=lambda t: -t.latest)[:PAGE_SIZE],
        total=sum(tally.reports for tally in tallies),
        last_sequence=max([tally.last_sequence for tally in tallies], default=0),
        narrowed=selection != Selection(),
        rows=rows[:PAGE_SIZE],
        more=rows[PAGE_SIZE:],
    )


def change(request: PageRequest) -> Response:
    selection, action = _selection(request), request.asked("action")
    if selection == Selection() or action not in ("undo", "approve"):
        raise HTTPException(400, "Choose the reports first.")
    last, shown = _number(request, "last"), _number(request, "shown")
    if last is None or shown is None:
        raise HTTPException(400, "The form does not say which reports were shown. Reload it.")
    work = training.undo if action == "undo" else training.approve
    try:
        count = len(work(request.site, replace(selection, before=last + 1), shown))
    except training.ChangedError as error:
        return request.back_to("/training", [("bad", f"{error}.")])
    done = f"{'Undid' if action == 'undo' else 'Approved'} {plural(count, 'report')}."
    return request.back_to("/training", [("good", done)])


def _selection(request: PageRequest) -> Selection:
    source, label, waiting = map(request.asked, ("source", "label", "waiting"))
    if source not in ("", *get_args(Source)) or label not in ("", *get_args(Label)):
        raise HTTPException(400, "No report has that source or label.")
    return Selection(
        user=request.asked("user") if request.asked("user") or source else None,
        sources=[cast(Source, source)] if source else None,
        label=cast(Label, label) or None,
        waiting=waiting == "yes" if waiting else None,
        sequence=_number(request, "report"),
    )


def _number(request: PageRequest, name: str) -> int | None:
    value = request.asked(name)
    if value and not re.fullmatch(r"[0-9]{1,18}", value):
        raise HTTPException(400, f"{name} is not a number.")
    return int(value) if value else None
