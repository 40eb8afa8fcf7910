"""A site as one person works on it."""

from collections.abc import Callable
from dataclasses import dataclass

from bayesmilter.config import Settings
from bayesmilter.store import Database, Transaction, audit
from bayesmilter.store.paging import Page

Confirm = Callable[[str], None]
"""Is told what an act would destroy, and raises unless the admin agrees."""


@dataclass(frozen=True, slots=True)
class Site:
    """`actor` is the name under which acts are logged."""

    database: Database
    settings: Settings
    actor: str

    def log(self, action: str, owner: str = "", detail: str = "") -> None:
        with self.database.write() as tx:
            self.log_within(tx, action, owner, detail)

    def log_within(self, tx: Transaction, action: str, owner: str = "", detail: str = "") -> None:
        audit.add(tx, self.actor, action, owner, detail)

    def events(self, wanted: audit.Wanted, before: str, limit: int) -> Page[audit.Event]:
        with self.database.read() as tx:
            return audit.page(tx, wanted, before, limit)
