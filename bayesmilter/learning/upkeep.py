"""Work on the model as a whole: undoing, checking, pruning and rebuilding."""

from dataclasses import replace

from bayesmilter.classifier.scoring import Model
from bayesmilter.config import Settings
from bayesmilter.learning.learner import Learner, open_learner
from bayesmilter.learning.order import interleave
from bayesmilter.store import Database, expiry, ledger, model, reports, tokens
from bayesmilter.store.reports import Selection, Vote


def undo(database: Database, settings: Settings, selection: Selection) -> list[Vote]:
    with open_learner(database, settings) as learner:
        votes = reports.find(learner.tx, selection)
        learner.withdraw(votes)
    return votes


def approve(database: Database, settings: Settings, selection: Selection) -> list[Vote]:
    with open_learner(database, settings) as learner:
        votes = reports.find(learner.tx, replace(selection, held=True))
        learner.approve(votes)
    return votes


def erase(database: Database, settings: Settings, user: str) -> dict[str, int]:
    """Removes what is stored about a user, and returns how many rows of each kind that was."""
    with open_learner(database, settings) as learner:
        made = reports.find(learner.tx, Selection(user=user))
        votes = sorted({*made, *reports.find(learner.tx, Selection(sender=user))})
        learner.withdraw(votes)
        return {"reports": len(votes), **expiry.erase(learner.tx, user)}


def rebuild(database: Database, settings: Settings) -> int:
    """Learns the ledger again under the configured rule. Returns the number of messages."""
    with open_learner(database, settings, any_rule=True) as learner:
        _relearn(learner)
        return sum(learner.locked.model.taught.values())


def tidy(database: Database, settings: Settings, slack: float = 0) -> dict[str, int]:
    """Expires and prunes. Returns how many rows left each table."""
    return {**expiry.expire(database, settings), "ledger": _prune(database, settings, slack)}


def _prune(database: Database, settings: Settings, slack: float) -> int:
    """Forgets the oldest messages beyond the limit, and with them the tokens only they had.

    That means learning the rest again, so it waits until the limit is passed by `slack`.
    """
    keep = settings.retention.ledger_messages
    with database.read() as tx:
        if not ledger.oldest_beyond(tx, int(keep * (1 + slack))):
            return 0
    with open_learner(database, settings) as learner:
        old = ledger.oldest_beyond(learner.tx, keep)
        votes = reports.about(learner.tx, old)
        reports.remove(learner.tx, [vote for each in votes.values() for vote in each])
        ledger.remove(learner.tx, old)
        learner.locked.state.personal_generation += 1
        _relearn(learner)
    return len(old)


def verify(database: Database, settings: Settings) -> list[str]:
    """How the model differs from the sum of the ledger; nothing if it does not."""
    recount = Model(settings.classifier)
    with database.read() as tx:
        stored = model.read(tx, settings.classifier, any_rule=True).model
        for entry in ledger.everything(tx):
            if entry.label:
                recount.apply(entry.features, entry.label, entry.weights, 1)
        for page in tokens.everything(tx):
            recount.table.add(page[:, 0].copy(), -page[:, 1:])
    faults = []
    if wrong := int(recount.table.entries()[:, 1:].any(axis=1).sum()):
        faults.append(f"{wrong} token rows differ from the ledger")
    if (stored.taught, stored.counted) != (recount.taught, recount.counted):
        faults.append("the numbers of messages differ from the ledger")
    return faults


def _relearn(learner: Learner) -> None:
    taught = ledger.taught(learner.tx)
    labels = ("ham", "spam")
    learner.locked.replay(
        interleave(*[[i for i, its in taught if its == label] for label in labels])
    )
