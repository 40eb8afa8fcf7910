"""Mails a fresh link in place of an expired one. Only the link's own recipient can get it."""

from dataclasses import replace
from typing import Literal

from bayesmilter.admin.site import Site
from bayesmilter.errors import RelayError
from bayesmilter.quarantine import letters, links
from bayesmilter.store import held, link_requests, lists, model

PAUSE_SECONDS = 3600


def owner_of(site: Site, token: str) -> str | None:
    """Whose link it is or was. None if it is forged."""
    with site.database.read() as tx:
        link = links.verified(token, model.secret(tx))
    return link.owner if link else None


def send(site: Site, owner: str) -> Literal["sent", "too-soon", "needless"]:
    with site.database.write() as tx:
        copies = held.search(tx, owner=owner, limit=1)
        copies += held.search(tx, owner=owner, limit=1, deleted=True)
        # So an old link cannot be used to mail somebody who has left, or has been erased.
        if not copies and not lists.find(tx, owner):
            return "needless"
        if not link_requests.claim(tx, owner, PAUSE_SECONDS):
            return "too-soon"
        secret = model.secret(tx)
    try:
        letters.send("link", "Your link to held mail", owner, copies, secret, site.settings)
    except RelayError:
        with site.database.write() as tx:
            link_requests.forget(tx, owner)
        raise
    replace(site, actor="holder of an expired link").log("link", owner, "Mailed a fresh link.")
    return "sent"
