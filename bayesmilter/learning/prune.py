"""Forgets the oldest lessons, in steps so short that mail and reports hardly wait for the lock.

After each step the token table is the sum of the ledger, so a crash between two costs nothing.
"""

from collections.abc import Sequence

from bayesmilter.classifier.scoring import FITTED_RULES
from bayesmilter.config import Settings
from bayesmilter.learning.learner import open_learner
from bayesmilter.learning.order import interleave, mixed
from bayesmilter.store import Database, ledger, model, reports
from bayesmilter.store.columns import batches

STEP = 150


def prune(database: Database, settings: Settings, slack: float = 0) -> int:
    """Returns how many messages were forgotten. It waits until the limit is passed by `slack`.

    A later lesson taught only what the earlier ones had not, so those that stay are learned
    again, each in its old place in the ledger.
    """
    keep = settings.retention.ledger_messages
    with database.read() as tx:
        if not ledger.oldest_beyond(tx, int(keep * (1 + slack))):
            return 0
        old = set(ledger.oldest_beyond(tx, keep))
        order = mixed(ledger.taught(tx))
        newest = ledger.last_sequence(tx)
    leaving = interleave([name for name in order if name in old], sorted(old.difference(order)))
    forgotten = 0
    for batch in batches(leaving, STEP):
        forgotten += _forget(database, settings, batch, newest)
        database.let_others_write()
    if settings.classifier.rule == "weighted":
        for batch in batches([name for name in order if name not in old], STEP):
            _learn_again(database, settings, batch)
            database.let_others_write()
    elif settings.classifier.rule in FITTED_RULES:
        _refit(database, settings)
    return forgotten


def _forget(database: Database, settings: Settings, names: Sequence[str], newest: int) -> int:
    """A message that has been taught anew since the pruning began is no longer old."""
    with open_learner(database, settings) as learner:
        unfitted = learner.locked.model.unfitted
        entries = [e for e in ledger.find(learner.tx, names).values() if e.sequence <= newest]
        learner.locked.load([entry.features for entry in entries])
        for entry in entries:
            learner.locked.unteach(entry)
        identities = [entry.identity for entry in entries]
        votes = reports.about(learner.tx, identities)
        reports.remove(learner.tx, [vote for each in votes.values() for vote in each])
        ledger.remove(learner.tx, identities)
        learner.locked.state.personal_generation += 1
        learner.locked.changed = True
        # A stale fit would be renewed under the lock. `_refit` does without it.
        learner.locked.model.unfitted = unfitted
    return len(entries)


def _refit(database: Database, settings: Settings) -> None:
    with database.read() as tx:
        fitted = model.read(tx, settings.classifier).model
        fitted.table, covered = model.load_table(tx), fitted.unfitted
        fitted.refit((e.features, e.label) for e in ledger.everything(tx) if e.label)
    with open_learner(database, settings) as learner:
        current = learner.locked.model
        current.fit, current.unfitted = fitted.fit, max(0, current.unfitted - covered)
        learner.locked.changed = True


def _learn_again(database: Database, settings: Settings, names: Sequence[str]) -> None:
    with open_learner(database, settings) as learner:
        found = ledger.find(learner.tx, names)
        entries = [found[name] for name in names if name in found]
        learner.locked.load([entry.features for entry in entries])
        for entry in entries:
            if label := entry.label:
                place = entry.sequence
                learner.locked.unteach(entry)
                learner.locked.teach(entry, label)
                entry.sequence = place
        ledger.amend(learner.tx, entries)
