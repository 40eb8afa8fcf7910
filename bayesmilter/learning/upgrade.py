"""Brings a database that an older version wrote up to date."""

from bayesmilter.classifier.features import FEATURE_VERSION
from bayesmilter.config import Settings
from bayesmilter.learning.learner import open_learner
from bayesmilter.store import Database, ledger, migrate, model


def upgrade(database: Database, settings: Settings) -> str:
    """Returns the schema revision that it had."""
    before = migrate.upgrade(database)
    with open_learner(database, _with_stored_rule(database, settings)) as learner:
        state = learner.locked.state
        if any(state.model.taught.values()) and state.feature_version < FEATURE_VERSION:
            # The old weights answer to the old rule's constants. The other rules keep only counts.
            if state.model.classifier.rule == "weighted":
                learner.locked.replay([each.identity for each in ledger.taught(learner.tx)])
            learner.locked.changed = True
    return before


def _with_stored_rule(database: Database, settings: Settings) -> Settings:
    """Only `db rebuild` changes a model's rule."""
    with database.read() as tx:
        state = model.read(tx, settings.classifier, any_rule=True)
    if not any(state.model.taught.values()):
        return settings
    classifier = settings.classifier.model_copy(update={"rule": state.stored_rule})
    return settings.model_copy(update={"classifier": classifier})
