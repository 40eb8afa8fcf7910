"""Work on the model as a whole: rebuilding it, and checking it."""

from bayesmilter.classifier.scoring import Model
from bayesmilter.config import Settings
from bayesmilter.learning.learner import open_learner
from bayesmilter.learning.order import mixed
from bayesmilter.store import Database, ledger, model, tokens


def rebuild(database: Database, settings: Settings) -> int:
    """Learns the ledger again under the configured rule. Returns the number of messages."""
    with open_learner(database, settings, any_rule=True) as learner:
        taught = ledger.taught(learner.tx)
        learner.locked.replay(mixed(taught))
        return sum(learner.locked.model.taught.values())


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
