"""The database's lists and correspondents, kept in memory. No message waits for a query."""

import asyncio
import logging
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import numpy as np

from bayesmilter.config import Settings
from bayesmilter.config.policy import Recipient
from bayesmilter.errors import StoreError
from bayesmilter.mail.addresses import plain
from bayesmilter.mail.correspondence import display_name, is_automatic, name_key
from bayesmilter.mail.message import Fields, first
from bayesmilter.store import Database, correspondents, lists, model, versions
from bayesmilter.store.correspondents import Contact
from bayesmilter.types import DAY, Ints, Mail

POLL_SECONDS = 0.5
KEEP_DAYS = {"address": 180, "name": 180, "message-id": 30}
MAX_RECIPIENTS = 100
"""Mail to more people than this is a circular."""
MAX_UNSAVED = 100_000
MAX_RECENT = 20_000
OVERLAP_SECONDS = 120
"""Other nodes' clocks differ a little, and their commits take time."""

log = logging.getLogger(__name__)


class AddressBook:
    def __init__(self, database: Database) -> None:
        self.lists: dict[str, Recipient] = {}
        self._database = database
        self._secret = b""
        self._versions: dict[str, str] | None = None
        self._sorted: Ints = np.zeros(0, np.int64)
        self._recent: set[int] = set()
        self._read_at = 0.0
        self._unsaved: list[Contact] = []
        self._thread = ThreadPoolExecutor(1, "address book")

    def is_known(self, kind: str, value: str) -> bool:
        known = self._sorted
        if not (self._recent or len(known)):
            return False
        digest = correspondents.digest(kind, value, self._secret)
        place = int(known.searchsorted(digest))
        return digest in self._recent or (place < len(known) and known.item(place) == digest)

    def remember(self, mail: Mail, fields: Fields, settings: Settings) -> None:
        """Notes a message that one of the site's users has sent."""
        personal = mail.sender and len(mail.recipients) <= MAX_RECIPIENTS
        if not (self._secret and personal) or is_automatic(fields):
            return
        facts = [("address", plain(recipient)) for recipient in mail.recipients]
        facts.append(("message-id", "".join(first(fields, "message-id").split())))
        facts.append(("name", name_key(display_name(first(fields, "from")))))
        owner, now = settings.users.canonical(mail.sender), time.time()
        for kind, value in facts:
            if value and len(self._unsaved) < MAX_UNSAVED:
                digest = correspondents.digest(kind, value, self._secret)
                self._unsaved.append(Contact(digest, owner, now, now + KEEP_DAYS[kind] * DAY))
                self._recent.add(digest)

    async def run(self) -> None:
        while True:
            await asyncio.sleep(POLL_SECONDS)
            await self.catch_up()

    async def catch_up(self) -> None:
        """While the database is away, what is in memory stays. The model's loader says so."""
        try:
            await asyncio.get_running_loop().run_in_executor(self._thread, self._exchange)
        except Exception:
            log.exception("cannot read the lists and the correspondents")

    def _exchange(self) -> None:
        with suppress(StoreError):
            self._load()
            if contacts := self._unsaved[:]:
                now = time.time()
                with self._database.write() as tx:
                    correspondents.add(tx, [contact._replace(at=now) for contact in contacts])
                del self._unsaved[: len(contacts)]

    def _load(self) -> None:
        began, old = time.time(), self._versions
        with self._database.read() as tx:
            new = versions.current(tx)
            if new == old:
                return
            self._secret = model.secret(tx)
            if old is None or old.get("lists") != new.get("lists"):
                self.lists = lists.by_owner(tx)
            fewer = old is None or old.get("contacts removed") != new.get("contacts removed")
            if fewer or len(self._recent) > MAX_RECENT:
                self._sorted = np.sort(correspondents.digests(tx))
                self._recent = {contact.digest for contact in self._unsaved[:]}
            else:
                since = min(self._read_at, began) - OVERLAP_SECONDS
                self._recent.update(correspondents.digests(tx, since).tolist())
        self._versions, self._read_at = new, began
