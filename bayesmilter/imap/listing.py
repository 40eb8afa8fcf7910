"""Lists the folders that are an account's own, each with its role and its state."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from imapclient import imap_utf7
from imapclient.exceptions import IMAPClientAbortError, IMAPClientError
from imapclient.response_parser import parse_response

from bayesmilter.config.learning import Imap
from bayesmilter.imap.roles import Listed, roles
from bayesmilter.mail.folders import Role

_STATE = (b"UIDVALIDITY", b"UIDNEXT", b"HIGHESTMODSEQ")


class Folder(NamedTuple):
    """`name` is as the server spells it. `modseq` is 0 if the server keeps none (RFC 7162)."""

    name: str
    role: Role
    validity: int
    next_uid: int
    modseq: int


def own_folders(client: Any, server: Imap) -> list[Folder]:
    """Their states come with the list where the server has LIST-STATUS (RFC 5819)."""
    has = client.has_capability
    items = ["UIDVALIDITY", "UIDNEXT"]
    if has("CONDSTORE"):
        items.append("HIGHESTMODSEQ")
    options = []
    if has("LIST-STATUS"):
        special_use = "SPECIAL-USE " if has("SPECIAL-USE") else ""
        options = ["RETURN", f"({special_use}STATUS ({' '.join(items)}))"]
    rows, statuses = _list(client, options)
    prefixes = _prefixes(client)
    rows = [row for row in rows if _is_personal(_text(row[2]), prefixes)]
    listed = [_listed(*row) for row in rows]
    found = []
    for row, folder, role in zip(rows, listed, roles(listed, server), strict=True):
        if role == "ignored" or {"\\noselect", "\\nonexistent"} & set(folder.attributes):
            continue
        name = _text(row[2])
        if status := statuses.get(name) or _status(client, name, items):
            found.append(Folder(name, role, *[status.get(key, 0) for key in _STATE]))
    return found


def _prefixes(client: Any) -> dict[str, bool]:
    """How names begin in each namespace (RFC 2342), and whether it is the user's own."""
    if not client.has_capability("NAMESPACE"):
        return {}
    # Some servers add data to a namespace, which imapclient's own call cannot take.
    personal, others, shared = parse_response(client._command_and_check("namespace"))
    prefixes = {}
    for spaces, own in ((shared, False), (others, False), (personal, True)):
        for prefix, *_ in spaces or ():
            prefixes[_text(prefix)] = own
    return prefixes


def _is_personal(name: str, prefixes: dict[str, bool]) -> bool:
    """The longest prefix decides. A namespace's root is its prefix without the delimiter."""
    if name.upper() == "INBOX":
        return True
    matching = [
        prefix
        for prefix in prefixes
        if name.startswith(prefix) or (name == prefix[:-1] and not prefix[-1].isalnum())
    ]
    return prefixes[max(matching, key=len)] if matching else True


def _list(client: Any, options: list[str]) -> tuple[list[Any], dict[str, dict[bytes, int]]]:
    # imapclient has no call for LIST with RETURN, so this one goes through its imaplib.
    imap = client._imap
    outcome, detail = imap._simple_command("LIST", '""', '"*"', *options)
    names, states = (
        parse_response([item for item in imap.untagged_responses.pop(kind, []) if item])
        for kind in ("LIST", "STATUS")
    )
    if outcome != "OK":
        raise IMAPClientError(f"LIST failed: {detail}")
    statuses = {
        _text(name): dict(zip(values[::2], values[1::2], strict=True))
        for name, values in zip(states[::2], states[1::2], strict=True)
    }
    return [names[start : start + 3] for start in range(0, len(names), 3)], statuses


def _status(client: Any, name: str, items: list[str]) -> dict[bytes, int]:
    """Empty for a folder that we may see but not read."""
    try:
        return dict(client.folder_status(name, items))
    except IMAPClientAbortError:
        raise
    except IMAPClientError:
        return {}


def _text(atom: bytes | int) -> str:
    return atom.decode("ascii", "replace") if isinstance(atom, bytes) else str(atom)


def _listed(attributes: Sequence[bytes], delimiter: bytes | None, raw: bytes | int) -> Listed:
    name = imap_utf7.decode(_text(raw).encode("ascii", "replace"))
    levels = name.split(delimiter.decode()) if delimiter else [name]
    return Listed(name, tuple(levels), tuple(_text(each).lower() for each in attributes))
