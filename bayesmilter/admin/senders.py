"""The list entry that suits a message, and a recipient's own entries."""

from bayesmilter.admin import lists
from bayesmilter.admin.site import Site
from bayesmilter.config.senders import parse_sender
from bayesmilter.errors import BayesmilterError
from bayesmilter.store.lists import Kind, ListEntry
from bayesmilter.types import Reading

MEANINGS: dict[Kind, str] = {
    "allow": "Mail is delivered if its domain vouches for it. A forgery is still filtered.",
    "allow-unverified": "Mail that claims this sender is delivered with no proof, forgeries too.",
    "deny": "Mail from this sender is treated as spam.",
}


def address_of(reading: Reading) -> str:
    """The author as a list has it. Empty if no entry could name that one address."""
    try:
        sender = parse_sender(reading.summary.author)
    except ValueError:
        return ""
    # Whoever writes `From: *@example.org` must not get the whole domain listed.
    return str(sender) if sender.local and not sender.signer else ""


def kind_to_allow(reading: Reading) -> Kind:
    """The strictest kind that would have let this message through."""
    return "allow" if reading.verified_author else "allow-unverified"


def list_author(site: Site, reading: Reading, allow: bool, owner: str) -> ListEntry:
    if not (sender := address_of(reading)):
        raise BayesmilterError("the message has no sender's address that can be listed")
    return lists.add(site, kind_to_allow(reading) if allow else "deny", sender, owner)


def entries_for(site: Site, sender: str, users: tuple[str, ...]) -> list[ListEntry]:
    """The database's entries for exactly this address, of the site and of these users."""
    concerned = {"", *users}
    return [e for e in lists.entries(site) if e.sender == sender and e.owner in concerned]


def allowed_by(site: Site, owner: str) -> list[ListEntry]:
    return [entry for entry in lists.entries(site, owner) if entry.kind != "deny"]


def allow_own(site: Site, reading: Reading, owner: str) -> ListEntry:
    """A recipient cannot replace an entry by which the admin denied them a sender."""
    for entry in lists.entries(site, owner):
        if entry.kind == "deny" and entry.sender == address_of(reading):
            raise BayesmilterError(f"your admin has blocked {entry.sender}; ask them to allow it")
    return list_author(site, reading, True, owner)


def withdraw_own(site: Site, sender: str, owner: str) -> None:
    if any(entry.sender == sender for entry in allowed_by(site, owner)):
        lists.remove(site, sender, owner)
