"""The history of scans, the log of who did what, and the box for trying a message."""

from starlette.datastructures import UploadFile
from starlette.exceptions import HTTPException
from starlette.responses import Response

from bayesmilter.admin import history
from bayesmilter.admin.junk import JunkQueue
from bayesmilter.classifier.scoring import pack_strongest, unpack_strongest
from bayesmilter.mail.mailboxes.files import NotMailError, as_message
from bayesmilter.mail.raw import to_bytes
from bayesmilter.policy import REASONS, probability
from bayesmilter.screening import assess_stored
from bayesmilter.screening.metrics import VERDICTS
from bayesmilter.web.request import PAGE_SIZE, PageRequest


def scans(request: PageRequest) -> Response:
    query, verdict, before = map(request.asked, ("q", "verdict", "before"))
    found = history.search(request.site, query, verdict, before, PAGE_SIZE + 1)
    return request.page(
        "history", rows=found[:PAGE_SIZE], more=found[PAGE_SIZE:], verdicts=VERDICTS
    )


def scan(request: PageRequest) -> Response:
    found = history.named(request.site, request.http.path_params["id"])
    if not found:
        raise HTTPException(404, "There is no record of that message. It may have expired.")
    copies = JunkQueue(request.site).of_scan(found[0].id)
    return request.page(
        "scan", scan=found[0], copies=copies, **explained(found[0].reason, found[0].log_odds)
    )


def explained(reason: str, log_odds: float) -> dict[str, object]:
    return {"why": REASONS[reason], "probability": probability(log_odds)}


def events(request: PageRequest) -> Response:
    found = request.site.events(request.asked("before"), PAGE_SIZE + 1)
    return request.page("audit", rows=found[:PAGE_SIZE], more=found[PAGE_SIZE:])


def check(request: PageRequest) -> Response:
    if request.http.method != "POST":
        return request.page("check", result=None)
    upload = request.form.get("file")
    data = upload.file.read() if isinstance(upload, UploadFile) else b""
    try:
        content = as_message(data or to_bytes(request.asked("text")), "The message")
    except NotMailError as error:
        return request.page("check", 422, result=None, notices=[("bad", f"{error}.")])
    [(_, result)] = assess_stored(request.site.database, request.site.settings, [("", content)])
    clues = unpack_strongest(pack_strongest(result.reading.features, result.score))
    decision = result.decision
    return request.page(
        "check", result=result, clues=clues, **explained(decision.reason, decision.log_odds)
    )
