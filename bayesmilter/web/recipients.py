"""What a recipient can do with the link in a digest.

Their forms need no other guard against forgery: the page's address is the secret.
"""

from starlette.exceptions import HTTPException
from starlette.responses import Response

from bayesmilter.admin import fresh_link, senders
from bayesmilter.admin.junk import JunkQueue, NotHeldError, ReleasedError
from bayesmilter.admin.junk_batch import act_on
from bayesmilter.errors import BayesmilterError, StoreError
from bayesmilter.web import junk, notices
from bayesmilter.web.request import PageRequest
from bayesmilter.web.sessions import Notice

_ANSWERS = {
    "sent": ("good", "A fresh link is on its way to your mailbox."),
    "too-soon": ("good", "A fresh link was mailed to you within the last hour. Please use that."),
    "needless": ("good", "No mail is held for you, so you need no link."),
}


def listing(request: PageRequest) -> Response:
    token = request.http.path_params["token"]
    queue, base = JunkQueue.by_link(request.site, token), f"/mine/{token}"
    if not queue or not queue.owner:
        return _expired(request, token)
    said: list[Notice] = []
    if request.posted:
        if question := junk.confirmation(request, base):
            return question
        said = _act(request, queue, queue.owner)
    allowed = senders.allowed_by(queue.site, queue.owner)
    return junk.list_page(request, queue, base, notices=said, allowed=allowed)


def message(request: PageRequest) -> Response:
    token = request.http.path_params["token"]
    if queue := JunkQueue.by_link(request.site, token):
        return junk.message_page(request, queue, f"/mine/{token}")
    return _expired(request, token)


def _act(request: PageRequest, queue: JunkQueue, owner: str) -> list[Notice]:
    action, sender = request.asked("action"), request.asked("sender")
    if action == "always":
        return _always_deliver(queue, owner, request.asked("id"))
    if action == "unlist":
        senders.withdraw_own(queue.site, sender, owner)
        return [("good", f"Mail from {sender} is filtered like any other again.")]
    return junk.act(request, queue)


def _always_deliver(queue: JunkQueue, owner: str, copy_id: str) -> list[Notice]:
    said: list[Notice] = []
    try:
        entry = senders.allow_own(queue.site, queue.reading(copy_id), owner)
        said = [("good", f"Mail from {entry.sender} will be delivered from now on.")]
    except ReleasedError:
        pass  # A second tap, which the release reports.
    except StoreError:
        raise
    except NotHeldError as error:
        return [("bad", notices.failure(error))]
    except BayesmilterError as error:
        return notices.of_error(error)
    return said + notices.of_batch("release", act_on(queue, "release", [copy_id]), private=True)


def _expired(request: PageRequest, token: str) -> Response:
    owner = fresh_link.owner_of(request.site, token)
    if not owner:
        raise HTTPException(403, "This link is incomplete or wrong. Use your latest digest.")
    if request.posted and request.asked("action") == "renew":
        answer = _ANSWERS[fresh_link.send(request.site, owner)]
        return request.page("expired", notices=[answer], token=token)
    return request.page("expired", 403, token=token)
