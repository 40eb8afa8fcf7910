"""What the guards need to know of the past, from the database."""

from collections.abc import Collection

from bayesmilter.learning import allowances, harm
from bayesmilter.learning.allowances import (
    TRUSTED_SOURCES,
    Account,
    Charge,
    party_of,
)
from bayesmilter.learning.locked_model import LockedModel
from bayesmilter.store import ledger, reports
from bayesmilter.store.ledger import Entry
from bayesmilter.types import Label


class StoredPast:
    def __init__(self, locked: LockedModel) -> None:
        self._locked = locked

    def lessons(self, label: Label, pick: harm.Pick, but: Collection[str]) -> list[Entry]:
        count = pick.newest + len(but)
        newest = reports.newest_taught(self._locked.tx, label, pick.sources, count, pick.hard)
        names = [name for name in dict.fromkeys(newest) if name not in but][: pick.newest]
        entries = list(ledger.find(self._locked.tx, names).values())
        self._locked.load([entry.features for entry in entries])
        return entries

    def charges(self) -> list[Charge]:
        return [
            Charge(
                Account(party_of(v.source, v.reporter), v.label, v.surprising), v.harm, v.strength
            )
            for v in reports.charged(self._locked.tx, TRUSTED_SOURCES, allowances.HEALING_LESSONS)
        ]
