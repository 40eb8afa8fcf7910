"""The junk queue: all of it for the admin, and their own part for a recipient with a link."""

from starlette.exceptions import HTTPException
from starlette.responses import Response

from bayesmilter.admin import history
from bayesmilter.admin.junk import JunkQueue, NotHeldError
from bayesmilter.errors import BayesmilterError, StoreError
from bayesmilter.mail.printable import plural
from bayesmilter.quarantine.preview import preview
from bayesmilter.web.records import explained
from bayesmilter.web.request import PAGE_SIZE, PageRequest

_DONE = {"release": "Released", "learn": "Released and learned", "delete": "Deleted"}


def listing(request: PageRequest) -> Response:
    """A recipient's forms need no other guard against forgery: their address is the secret."""
    queue, base = _queue(request)
    extra = {}
    if request.http.method == "POST":
        notices = _act(request, queue)
        if request.session:
            return request.back_to(base + request.link(all=""), notices)
        extra["notices"] = notices
    found = queue.search(request.asked("q"), request.asked("before"), PAGE_SIZE + 1)
    rows, more = found[:PAGE_SIZE], found[PAGE_SIZE:]
    return request.page(
        "junk", rows=rows, more=more, total=queue.count(), base=base, owner=queue.owner, **extra
    )


def message(request: PageRequest) -> Response:
    queue, base = _queue(request)
    try:
        copy, content = queue.read(request.http.path_params["id"])
    except NotHeldError:
        raise HTTPException(
            404, "That message has been released or deleted, or has expired."
        ) from None
    # The evidence tells what other people's mail holds, so only the admin sees it.
    scan = None if queue.owner else next(iter(history.named(queue.site, copy.scan_id)), None)
    why = explained(scan.reason, scan.log_odds) if scan else {}
    return request.page("held", copy=copy, preview=preview(content), scan=scan, base=base, **why)


def _queue(request: PageRequest) -> tuple[JunkQueue, str]:
    if request.session:
        return JunkQueue(request.site), "/junk"
    token = request.http.path_params["token"]
    if queue := JunkQueue.by_link(request.site, token):
        return queue, f"/mine/{token}"
    raise HTTPException(403, "This link has expired or is incomplete. Use your latest digest.")


def _act(request: PageRequest, queue: JunkQueue) -> list[tuple[str, str]]:
    action, ids = (
        request.asked("action"),
        [i for i in request.form.getlist("id") if isinstance(i, str)],
    )
    if action not in _DONE or not ids:
        return [("bad", "Select at least one message first.")]
    problems = []
    for copy_id in ids:
        try:
            if action == "delete":
                queue.delete(copy_id)
            else:
                queue.release(copy_id, learn_as_ham=action == "learn")
        except BayesmilterError as error:
            private = queue.owner and isinstance(error, StoreError)
            problems.append(
                "Something failed. Check your inbox, then try again." if private else str(error)
            )
    done = len(ids) - len(problems)
    notices = [("good", f"{_DONE[action]} {plural(done, 'message')}.")] * bool(done)
    return notices + [("bad", problem) for problem in list(dict.fromkeys(problems))[:5]]
