"""Brings a database that an older version wrote up to date."""

from bayesmilter.classifier.features import FEATURE_VERSION
from bayesmilter.config import Settings
from bayesmilter.learning.learner import open_learner
from bayesmilter.store import Database, migrate


def upgrade(database: Database, settings: Settings) -> str:
    """Returns the schema revision that it had."""
    before = migrate.upgrade(database)
    with open_learner(database, settings, any_rule=True) as learner:
        state = learner.locked.state
        if any(state.model.taught.values()) and state.feature_version < FEATURE_VERSION:
            learner.locked.changed = True
    return before
