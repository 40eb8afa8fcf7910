"""The model while its lock is held. Token rows are read as needed and written back once."""

from collections.abc import Sequence

import numpy as np

from bayesmilter.classifier.scoring import FITTED_RULES
from bayesmilter.config.learning import Classifier
from bayesmilter.learning import lesson
from bayesmilter.store import Transaction, ledger, tokens
from bayesmilter.store import model as stored
from bayesmilter.store.ledger import Entry
from bayesmilter.types import Features, Ints, Label


class LockedModel:
    def __init__(self, tx: Transaction, classifier: Classifier, any_rule: bool) -> None:
        self.tx = tx
        self.state = stored.read(tx, classifier, lock=True, any_rule=any_rule)
        self.model = self.state.model
        self.changed = False
        self.wants_fresh_fit = False
        self._as_read: list[Ints] = [np.zeros((0, 4), np.int64)]
        self._whole = False

    def load(self, messages: Sequence[Features]) -> None:
        """Must come before these messages are scored, taught or untaught."""
        if messages:
            known = len(self.model.table)
            keys = np.concatenate([features.keys for features in messages])
            stored.load_rows(self.tx, self.model.table, keys, query=not self._whole)
            self._as_read.append(self.model.table.entries()[known:].copy())

    def teach(self, entry: Entry, label: Label) -> None:
        entry.label, entry.sequence = label, self.state.next_sequence()
        entry.weights = lesson.teach(self.model, entry.features, label, entry.strength)
        self.changed = True

    def unteach(self, entry: Entry) -> None:
        if entry.label:
            self.model.apply(entry.features, entry.label, entry.weights, -1)
            entry.label = entry.weights = None
            self.changed = True

    def replay(self, identities: Sequence[str]) -> None:
        """Learns all taught messages afresh, in this order, from the features in the ledger."""
        self._load_everything()
        self.model.clear()
        for entries in ledger.in_order(self.tx, identities):
            self.load([entry.features for entry in entries])
            for entry in entries:
                if entry.label:
                    self.teach(entry, entry.label)
            ledger.amend(self.tx, entries)
        self.changed = self.wants_fresh_fit = True

    def save(self) -> None:
        fitted = self.model.classifier.rule in FITTED_RULES
        if self.model.fit_is_stale or (fitted and self.wants_fresh_fit and self.model.unfitted):
            self._load_everything()
            self.model.refit((e.features, e.label) for e in ledger.everything(self.tx) if e.label)
            self.changed = True
        if self.changed:
            entries = self.model.table.entries()
            differing = (entries != np.concatenate(self._as_read)).any(axis=1)
            stored.save(self.tx, self.state, entries[differing])

    def _load_everything(self) -> None:
        if not self._whole:
            table = self.model.table
            for page in tokens.everything(self.tx):
                new = page[table.lacks(page[:, 0].copy())]
                table.put(new[:, 0].copy(), new[:, 1:])
                self._as_read.append(new)
            self._whole = True
