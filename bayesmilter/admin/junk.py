"""Acts on one recipient's held copy. Every act is logged with the name of whoever did it."""

from dataclasses import dataclass, replace
from typing import Self

from bayesmilter.admin.site import Site
from bayesmilter.errors import BayesmilterError, RelayError, StoreError
from bayesmilter.learning import open_learner, read_stored
from bayesmilter.learning.automatic import doubt
from bayesmilter.quarantine import links
from bayesmilter.quarantine.release import RELEASE_SECONDS, deliver
from bayesmilter.store import Transaction, held, model
from bayesmilter.store.held import Copy
from bayesmilter.types import Reading, Report, Source

CLAIM_SECONDS = RELEASE_SECONDS + 30
"""After this long, a release that a crash cut short can be tried again."""


class NotHeldError(BayesmilterError):
    """No such copy is held, or none that this actor may see."""


@dataclass(frozen=True, slots=True)
class JunkQueue:
    """The queue as one actor sees it: all of it, or if `owner` is set that user's mail alone."""

    site: Site
    owner: str | None = None

    @classmethod
    def by_link(cls, site: Site, token: str) -> Self | None:
        """A recipient's own queue, unless the link is forged or has expired."""
        with site.database.read() as tx:
            owner = links.owner_of(token, model.secret(tx))
        return cls(replace(site, actor=owner), owner) if owner else None

    def search(self, query: str = "", before: str = "", limit: int | None = None) -> list[Copy]:
        with self.site.database.read() as tx:
            return held.search(tx, query, self.owner, before, limit)

    def count(self) -> int:
        with self.site.database.read() as tx:
            return held.count(tx, self.owner)

    def of_scan(self, scan_id: str) -> list[Copy]:
        with self.site.database.read() as tx:
            return held.of_scan(tx, scan_id)

    def read(self, copy_id: str) -> tuple[Copy, bytes]:
        with self.site.database.write() as tx:
            copy = self._find(tx, copy_id)
            self._log(tx, "read", copy)
            return copy, held.content(tx, copy)

    def delete(self, copy_id: str) -> Copy:
        with self.site.database.write() as tx:
            copy = self._find(tx, copy_id)
            held.remove(tx, [copy])
            self._log(tx, "delete", copy)
        return copy

    def release(self, copy_id: str, learn_as_ham: bool = False) -> Copy:
        """Hands the copy to Postfix, once. It leaves the queue only when Postfix has it."""
        with self.site.database.write() as tx:
            copy = self._find(tx, copy_id)
            if not held.claim(tx, copy, CLAIM_SECONDS):
                raise NotHeldError(f"{copy.id} is being released already")
            content, secret = held.content(tx, copy), model.secret(tx)
        if not content:
            raise NotHeldError(f"{copy.id} has just been deleted or has expired")
        try:
            queue_id = deliver(copy, content, self.site.settings)
        except RelayError as error:
            with self.site.database.write() as tx:
                held.refused(tx, copy, str(error))
            raise
        try:
            with self.site.database.write() as tx:
                held.remove(tx, [copy])
                self._log(tx, "release", copy, f", queued as {queue_id}")
            self._reconsider(read_stored(content, secret, copy.sender), learn_as_ham)
        except BayesmilterError as error:
            raise StoreError(f"{copy.id} was delivered, but then: {error}") from None
        return copy

    def _reconsider(self, reading: Reading, learn_as_ham: bool) -> None:
        source: Source = "release" if self.owner else "console"
        with open_learner(self.site.database, self.site.settings) as learner:
            doubt(learner, reading.summary.identity)
            if learn_as_ham:
                learner.learn([Report(reading, "ham", source, self.owner or "")])

    def _find(self, tx: Transaction, copy_id: str) -> Copy:
        copy = held.find(tx, copy_id.strip().lower(), self.owner)
        if copy is None:
            raise NotHeldError(f"{copy_id} is not in the junk queue: released, deleted or expired")
        return copy

    def _log(self, tx: Transaction, action: str, copy: Copy, note: str = "") -> None:
        detail = f"{copy.subject!r} from {copy.author or copy.sender} (scan {copy.scan_id}{note})"
        self.site.log_within(tx, action, copy.owner, detail)
