"""Where a scanned message is now, for each of its recipients."""

from typing import NamedTuple

from bayesmilter.admin.site import Site
from bayesmilter.store import audit, held
from bayesmilter.store.audit import Event
from bayesmilter.store.held import Copy
from bayesmilter.store.history import Scan
from bayesmilter.types import Action

_STATES: dict[Action, str] = {
    "deliver": "delivered",
    "tag": "tagged",
    "reject": "rejected",
    "defer": "deferred",
}
MEANINGS = {
    "delivered": "Passed on for delivery",
    "tagged": "Passed on for delivery, marked as spam",
    "rejected": "Refused, and the sending server was told",
    "deferred": "Put off: the sending server should try again",
    "held": "Held in the junk queue",
    "deleted": "Deleted from the junk queue",
    "released": "Released from the junk queue",
    "gone": "Was held, and has expired or been released",
}


class Fate(NamedTuple):
    """`state` is a key of MEANINGS. `event` is the release or deletion."""

    recipient: str
    state: str
    copy: Copy | None = None
    event: Event | None = None


def of_scan(site: Site, scan: Scan) -> list[Fate]:
    if scan.action != "divert":
        return [Fate(recipient, _STATES[scan.action]) for recipient in scan.recipients]
    with site.database.read() as tx:
        kept = {copy.recipient: copy for copy in held.of_scan(tx, scan.id)}
        deleted = {copy.recipient: copy for copy in held.of_scan(tx, scan.id, deleted=True)}
        events = audit.of_scan(tx, scan.id)
    latest = {(event.action, event.owner): event for event in reversed(events)}
    fates = []
    for recipient, user in zip(scan.recipients, scan.users, strict=True):
        if recipient in scan.spared:
            fate = Fate(recipient, "tagged" if scan.verdict == "spam" else "delivered")
        elif recipient in kept:
            fate = Fate(recipient, "held", kept[recipient])
        elif recipient in deleted:
            fate = Fate(recipient, "deleted", deleted[recipient], latest.get(("delete", user)))
        elif ("release", user) in latest:
            fate = Fate(recipient, "released", event=latest["release", user])
        else:
            fate = Fate(recipient, "gone")
        fates.append(fate)
    return fates
