"""Logging in and out."""

import logging
import secrets

from starlette.responses import RedirectResponse, Response

from bayesmilter.printable import printable
from bayesmilter.store import audit
from bayesmilter.web.logins import THROTTLE_SECONDS, ThrottledError
from bayesmilter.web.visit import SESSION_COOKIE, Visit

FORM_COOKIE = "bayesmilter_login"

log = logging.getLogger(__name__)


def log_in(visit: Visit) -> Response:
    token = visit.request.cookies.get(FORM_COOKIE, "")
    if visit.request.method != "POST":
        return _form(visit, 200, "")
    if not visit.carries(token):
        return _form(visit, 403, "The form has expired. Try again.")
    try:
        session = visit.site.logins.log_in(visit.asked("password"), visit.client)
    except ThrottledError:
        return _form(visit, 429, f"Too many attempts. Wait {THROTTLE_SECONDS // 60} minutes.")
    if not session:
        log.warning("failed console login from %s", printable(visit.client))
        return _form(visit, 403, "Wrong password.")
    with visit.site.database.write() as tx:
        audit.add(tx, visit.actor, "login")
    return _with_cookie(visit, RedirectResponse("/", 303), SESSION_COOKIE, session.key)


def log_out(visit: Visit) -> Response:
    assert visit.session
    visit.site.logins.log_out(visit.session)
    return RedirectResponse("/login", 303)


def _form(visit: Visit, code: int, problem: str) -> Response:
    token = secrets.token_urlsafe()
    response = visit.page("login", code, token=token, notices=[("bad", problem)] * bool(problem))
    return _with_cookie(visit, response, FORM_COOKIE, token)


def _with_cookie(visit: Visit, response: Response, name: str, value: str) -> Response:
    secure = visit.request.url.scheme == "https"
    response.set_cookie(name, value, httponly=True, secure=secure, samesite="lax")
    return response
