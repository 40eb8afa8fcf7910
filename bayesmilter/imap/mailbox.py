"""A read-only view of one IMAP account: folders are only examined, and messages only peeked at."""

import ssl
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from imapclient import IMAPClient, imap_utf7
from imapclient.exceptions import IMAPClientError
from imapclient.response_parser import parse_response

from bayesmilter.errors import BayesmilterError
from bayesmilter.imap.accounts import Account
from bayesmilter.imap.roles import Listed, roles
from bayesmilter.mail.folders import Role
from bayesmilter.mail.message import Fields, parse
from bayesmilter.store.columns import batches

MAX_FETCHED_BYTES = 128 * 1024 * 1024


class ImapError(BayesmilterError):
    """One account cannot be read. The same call may work later."""


class Folder(NamedTuple):
    """`name` is as the server spells it. `modseq` is 0 if the server keeps none (RFC 7162)."""

    name: str
    role: Role
    validity: int
    next_uid: int
    modseq: int


@contextmanager
def opened(account: Account) -> Iterator["Mailbox"]:
    server, client = account.server, None
    try:
        context = _tls(server.ca_file) if server.security != "none" else None
        client = IMAPClient(
            server.host,
            server.real_port,
            ssl=server.security == "tls",
            ssl_context=context,
            timeout=server.timeout_seconds,
        )
        client.folder_encode = False
        if server.security == "starttls":
            client.starttls(context)
        if server.master_user:
            client.plain_login(server.master_user, server.secret(), account.login)
        elif client.has_capability("AUTH=PLAIN"):
            client.plain_login(account.login, server.secret())
        else:
            client.login(account.login, server.secret())
        yield Mailbox(client, account)
        with suppress(IMAPClientError, OSError):
            client.logout()
    except (IMAPClientError, OSError, UnicodeError) as error:
        cause = getattr(error, "verify_message", None) or getattr(error, "strerror", None) or error
        raise ImapError(f"{account}: {cause}") from None
    finally:
        if client:
            with suppress(OSError):
                client.shutdown()


@lru_cache
def _tls(ca_file: Path | None) -> ssl.SSLContext:
    return ssl.create_default_context(cafile=ca_file)


class Mailbox:
    def __init__(self, client: Any, account: Account) -> None:
        self._client = client
        self._account = account
        self._examined = ""

    def folders(self) -> list[Folder]:
        """In one command where the server has LIST-STATUS (RFC 5819)."""
        has = self._client.has_capability
        items = ["UIDVALIDITY", "UIDNEXT", *["HIGHESTMODSEQ"] * has("CONDSTORE")]
        wanted = f"({'SPECIAL-USE ' * has('SPECIAL-USE')}STATUS ({' '.join(items)}))"
        rows, statuses = self._list(*["RETURN", wanted] * has("LIST-STATUS"))
        listed = [_listed(*row) for row in rows]
        found = []
        for row, folder, role in zip(
            rows, listed, roles(listed, self._account.server), strict=True
        ):
            if role == "ignored" or {"\\noselect", "\\nonexistent"} & set(folder.attributes):
                continue
            name = _text(row[2])
            if status := statuses.get(name) or self._status(name, items):
                numbers = [
                    status.get(key, 0) for key in (b"UIDVALIDITY", b"UIDNEXT", b"HIGHESTMODSEQ")
                ]
                found.append(Folder(name, role, *numbers))
        return found

    def uids(self, folder: Folder, first: int, *criteria: str) -> list[int]:
        """The messages from `first` on that were there when the folder was listed."""
        if max(first, 1) >= folder.next_uid:
            return []
        self._examine(folder)
        span = f"{max(first, 1)}:{folder.next_uid - 1}"
        return sorted(self._client.search(["UID", span, "UNDELETED", *criteria]))

    def headers(
        self, folder: Folder, uids: Sequence[int], names: Sequence[str]
    ) -> dict[int, Fields]:
        part = f"BODY.PEEK[HEADER.FIELDS ({' '.join(names).upper()})]"
        return {uid: parse(data).fields for uid, data in self._fetch(folder, uids, part, 500)}

    def contents(self, folder: Folder, uids: Sequence[int]) -> Iterator[tuple[int, bytes]]:
        return self._fetch(folder, uids, f"BODY.PEEK[]<0.{MAX_FETCHED_BYTES}>", 10)

    def _fetch(
        self, folder: Folder, uids: Sequence[int], part: str, at_once: int
    ) -> Iterator[tuple[int, bytes]]:
        for batch in batches(uids, at_once):
            self._examine(folder)
            for uid, items in sorted(self._client.fetch(batch, [part]).items()):
                for name, data in items.items():
                    if name.startswith(b"BODY[") and data:
                        yield uid, data

    def _examine(self, folder: Folder) -> None:
        if self._examined != folder.name:
            state = self._client.select_folder(folder.name, readonly=True)
            if state.get(b"UIDVALIDITY") != folder.validity:
                raise ImapError(f"{self._account}: {folder.name} changed while it was being read")
            self._examined = folder.name

    def _list(self, *options: str) -> tuple[list[Any], dict[str, dict[bytes, int]]]:
        # imapclient has no call for LIST with RETURN, so this one goes through its imaplib.
        imap = self._client._imap
        outcome, detail = imap._simple_command("LIST", '""', '"*"', *options)
        if outcome != "OK":
            raise IMAPClientError(f"LIST failed: {detail}")
        names, states = (
            parse_response([item for item in imap.untagged_responses.pop(kind, []) if item])
            for kind in ("LIST", "STATUS")
        )
        statuses = {
            _text(name): dict(zip(values[::2], values[1::2], strict=True))
            for name, values in zip(states[::2], states[1::2], strict=True)
        }
        return [names[start : start + 3] for start in range(0, len(names), 3)], statuses

    def _status(self, name: str, items: list[str]) -> dict[bytes, int]:
        """Empty for a folder that we may see but not read."""
        try:
            return dict(self._client.folder_status(name, items))
        except self._client.AbortError:
            raise
        except IMAPClientError:
            return {}


def _text(atom: bytes | int) -> str:
    return atom.decode("ascii", "replace") if isinstance(atom, bytes) else str(atom)


def _listed(attributes: Sequence[bytes], delimiter: bytes | None, raw: bytes | int) -> Listed:
    name = imap_utf7.decode(_text(raw).encode("ascii", "replace"))
    levels = name.split(delimiter.decode()) if delimiter else [name]
    return Listed(name, tuple(levels), tuple(_text(each).lower() for each in attributes))
