"""Where a link leads, as a browser would take it (the WHATWG URL Standard)."""

import re
from functools import lru_cache
from typing import NamedTuple

from ada_url import parse_url

from bayesmilter.mail.domains import has_known_suffix

MAX_HOST_CHARACTERS = 1000

# Mail programs put `http://` before a target that has no scheme and looks like a host.
_URL = re.compile(
    r"(?:(https?|ftp):[/\\]*+|[/\\]{2,}+|(?=[\w%-]++\.[\w%.-]++(?::\d++)?(?:[/\\?#]|\Z)))"
    r"([^/\\?#]*+)[/\\]?([^/\\?#]{0,40})",
    re.IGNORECASE,
)
_IGNORED = re.compile("[\t\r\n]")
_BLANK = "".join(map(chr, range(33)))
_FROM_DOT = re.compile(r"(\.\S++)")
_WRITTEN = re.compile(
    r"(?:https?|ftp)://[^<>\"'()|,;*{}]++"
    r"|(?<![\w@.%=/-])((?>[^\W_][\w-]*+\.)++[a-z]{2,24}+)(?![\w@-])(/[^<>\"'()]*+)?",
    re.IGNORECASE,
)


class Link(NamedTuple):
    """`folder` is the first step of the path. `scheme` is empty if none was written."""

    host: str
    folder: str
    scheme: str


def link_to(target: str) -> Link | None:
    """None unless the target is on some host."""
    if not target.isprintable():
        target = _IGNORED.sub("", target)
    if not (match := _URL.match(target.strip(_BLANK))):
        return None
    written = match[2].rpartition("@")[2]
    host = _host(written) if len(written) <= MAX_HOST_CHARACTERS else ""
    return Link(host, match[3], (match[1] or "").lower()) if host else None


def links_in(text: str, limit: int) -> list[Link]:
    """What a mail program makes links of in plain text, and what a reader would type."""
    links: list[Link] = []
    for piece in _dotted_pieces(text):
        for match in _WRITTEN.finditer(piece):
            bare = match[1] and not match[2] and not match[1].lower().startswith("www.")
            if bare and not has_known_suffix(match[1]):
                continue
            if link := link_to(match[0].rstrip(".:!?]")):
                links.append(link)
            if len(links) == limit:
                return links
    return links


def _dotted_pieces(text: str) -> list[str]:
    """The runs between spaces that have a dot before their end. Most words have none."""
    parts = _FROM_DOT.split(text)
    return [
        f"{before}.".rsplit(None, 1)[-1][:-1] + rest
        for before, rest in zip(parts[::2], parts[1::2], strict=False)
    ]


@lru_cache(maxsize=1024)
def _host(written: str) -> str:
    try:
        host = parse_url(f"http://{written}", attributes=("hostname",))["hostname"]
    except ValueError:
        return ""
    return host.rstrip(".") if len(host) <= 254 else ""
