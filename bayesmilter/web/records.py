"""The history of scans, the log of who did what, and the box for trying a message."""

from starlette.datastructures import UploadFile
from starlette.exceptions import HTTPException
from starlette.responses import Response

from bayesmilter.mailboxes.files import NotMailError, as_message
from bayesmilter.metrics import VERDICTS
from bayesmilter.policy import REASONS, probability
from bayesmilter.scoring import pack_strongest, unpack_strongest
from bayesmilter.screening import assess_stored
from bayesmilter.store import audit, held, history
from bayesmilter.web.visit import PAGE_SIZE, Visit
from bayesmilter.wire import to_bytes


def scans(visit: Visit) -> Response:
    query, verdict, before = map(visit.asked, ("q", "verdict", "before"))
    with visit.site.database.read() as tx:
        found = history.search(tx, query, verdict, before, PAGE_SIZE + 1)
    return visit.page("history", rows=found[:PAGE_SIZE], more=found[PAGE_SIZE:], verdicts=VERDICTS)


def scan(visit: Visit) -> Response:
    with visit.site.database.read() as tx:
        found = history.named(tx, visit.request.path_params["id"])
        if not found:
            raise HTTPException(404, "There is no record of that message. It may have expired.")
        copies = held.of_scan(tx, found[0].id)
    return visit.page(
        "scan", scan=found[0], copies=copies, **explained(found[0].reason, found[0].log_odds)
    )


def explained(reason: str, log_odds: float) -> dict[str, object]:
    return {"why": REASONS[reason], "probability": probability(log_odds)}


def events(visit: Visit) -> Response:
    with visit.site.database.read() as tx:
        found = audit.recent(tx, visit.asked("before"), PAGE_SIZE + 1)
    return visit.page("audit", rows=found[:PAGE_SIZE], more=found[PAGE_SIZE:])


def check(visit: Visit) -> Response:
    if visit.request.method != "POST":
        return visit.page("check", result=None)
    upload = visit.form.get("file")
    data = upload.file.read() if isinstance(upload, UploadFile) else b""
    try:
        content = as_message(data or to_bytes(visit.asked("text")), "The message")
    except NotMailError as error:
        return visit.page("check", 422, result=None, notices=[("bad", f"{error}.")])
    [(_, result)] = assess_stored(visit.site.database, visit.site.settings, [("", content)])
    clues = unpack_strongest(pack_strongest(result.reading.features, result.score))
    decision = result.decision
    return visit.page(
        "check", result=result, clues=clues, **explained(decision.reason, decision.log_odds)
    )
