"""Logging in and out."""

import logging
import secrets

from starlette.responses import RedirectResponse, Response

from bayesmilter.mail.printable import printable
from bayesmilter.web.request import SESSION_COOKIE, PageRequest
from bayesmilter.web.sessions import THROTTLE_SECONDS, ThrottledError

FORM_COOKIE = "bayesmilter_login"

log = logging.getLogger(__name__)


def log_in(request: PageRequest) -> Response:
    token = request.http.cookies.get(FORM_COOKIE, "")
    if request.http.method != "POST":
        return _form(request, 200, "")
    if not request.carries(token):
        return _form(request, 403, "The form has expired. Try again.")
    try:
        session = request.sessions.log_in(request.asked("password"), request.client)
    except ThrottledError:
        return _form(request, 429, f"Too many attempts. Wait {THROTTLE_SECONDS // 60} minutes.")
    if not session:
        log.warning("failed console login from %s", printable(request.client))
        return _form(request, 403, "Wrong password.")
    request.site.log("login")
    return _with_cookie(request, RedirectResponse("/", 303), SESSION_COOKIE, session.key)


def log_out(request: PageRequest) -> Response:
    assert request.session
    request.sessions.log_out(request.session)
    return RedirectResponse("/login", 303)


def _form(request: PageRequest, code: int, problem: str) -> Response:
    token = secrets.token_urlsafe()
    response = request.page("login", code, token=token, notices=[("bad", problem)] * bool(problem))
    return _with_cookie(request, response, FORM_COOKIE, token)


def _with_cookie(request: PageRequest, response: Response, name: str, value: str) -> Response:
    secure = request.http.url.scheme == "https"
    response.set_cookie(name, value, httponly=True, secure=secure, samesite="lax")
    return response
