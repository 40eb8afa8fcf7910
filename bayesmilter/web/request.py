"""One http, after its form has been read and its right to the page has been checked."""

import hmac
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from urllib.parse import urlencode

from starlette.concurrency import run_in_threadpool
from starlette.datastructures import FormData
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse, Response

from bayesmilter.admin.site import Site
from bayesmilter.mail.raw import to_bytes
from bayesmilter.web import render
from bayesmilter.web.sessions import AdminSession, AdminSessions

PAGE_SIZE = 50
MAX_FORM_BYTES = 64 * 1024
SESSION_COOKIE = "bayesmilter_session"


@dataclass(frozen=True, slots=True)
class PageRequest:
    http: Request
    form: FormData
    session: AdminSession | None

    @property
    def client(self) -> str:
        return self.http.client.host if self.http.client else "unknown"

    @property
    def site(self) -> Site:
        site: Site = self.http.app.state.site()
        return replace(site, actor=f"admin at {self.client}")

    @property
    def sessions(self) -> AdminSessions:
        sessions: AdminSessions = self.http.app.state.sessions
        return sessions

    def asked(self, name: str) -> str:
        """A field of the form or of the query."""
        value = self.form.get(name) or self.http.query_params.get(name, "")
        return value if isinstance(value, str) else ""

    def carries(self, token: str) -> bool:
        return bool(token) and hmac.compare_digest(to_bytes(self.asked("csrf")), to_bytes(token))

    def link(self, **changes: str) -> str:
        """This page's address with some of its query changed."""
        return "?" + urlencode({**self.http.query_params, **changes})

    def page(self, name: str, code: int = 200, /, **values: object) -> Response:
        notices: list[tuple[str, str]] = []
        if self.session:
            notices, self.session.notices = self.session.notices, []
        common = {"request": self, "settings": self.site.settings, "notices": notices}
        return HTMLResponse(render(f"{name}.html", **common | values), code)

    def back_to(self, path: str, notices: list[tuple[str, str]]) -> Response:
        assert self.session
        self.session.notices += notices
        return RedirectResponse(path, 303)


Handler = Callable[[PageRequest], Response]
Endpoint = Callable[[Request], Awaitable[Response]]


def public(handler: Handler) -> Endpoint:
    async def endpoint(http: Request) -> Response:
        return await _run(handler, http, None, MAX_FORM_BYTES)

    return endpoint


def for_admin(handler: Handler, max_bytes: int = MAX_FORM_BYTES) -> Endpoint:
    async def endpoint(http: Request) -> Response:
        session = http.app.state.sessions.find(http.cookies.get(SESSION_COOKIE, ""))
        if not session:
            return RedirectResponse("/login", 303)
        return await _run(handler, http, session, max_bytes)

    return endpoint


async def _run(
    handler: Handler, http: Request, session: AdminSession | None, max_bytes: int
) -> Response:
    if http.method != "POST":
        return await run_in_threadpool(handler, PageRequest(http, FormData(), session))
    length = http.headers.get("content-length", "")
    if not length.isdigit() or "transfer-encoding" in http.headers:
        raise HTTPException(411, "The form did not say how long it is.")
    if int(length) > max_bytes:
        raise HTTPException(413, f"The form is larger than {max_bytes:,} bytes.")
    async with http.form(max_files=1, max_part_size=max_bytes) as form:
        request = PageRequest(http, form, session)
        if session and not request.carries(session.csrf):
            raise HTTPException(403, "The form has expired. Go back, reload, and try again.")
        return await run_in_threadpool(handler, request)
