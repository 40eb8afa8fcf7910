"""Brings a database that an older version wrote up to date."""

from contextlib import suppress
from typing import get_args

from bayesmilter.classifier.features import FEATURE_VERSION
from bayesmilter.config import Settings
from bayesmilter.errors import BayesmilterError
from bayesmilter.learning.learner import open_learner
from bayesmilter.store import Database, ledger, migrate, model
from bayesmilter.types import Rule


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
    """Only `db rebuild` changes a model's rule. A model opens under no rule but its own."""
    for rule in (settings.classifier.rule, *get_args(Rule)):
        classifier = settings.classifier.model_copy(update={"rule": rule})
        with suppress(BayesmilterError), database.read() as tx:
            model.read(tx, classifier)
            return settings.model_copy(update={"classifier": classifier})
    return settings
