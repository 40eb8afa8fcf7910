"""From a message's tokens to a decision."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bayesmilter import policy
from bayesmilter.config import Settings
from bayesmilter.learning import read_stored
from bayesmilter.scoring import Model
from bayesmilter.store import Database
from bayesmilter.store import model as stored
from bayesmilter.types import Decision, Mail, Reading, Score, Signature


@dataclass(frozen=True, slots=True)
class Assessment:
    reading: Reading
    score: Score
    decision: Decision


def assess(
    mail: Mail,
    reading: Reading,
    signatures: Sequence[Signature],
    model: Model,
    personal: policy.Personal,
    settings: Settings,
) -> Assessment:
    score = model.score(reading.features)
    decision = policy.decide(
        mail, reading, signatures, score.log_odds, model.ready, personal, settings
    )
    return Assessment(reading, score, decision)


def assess_stored(
    database: Database, settings: Settings, messages: Sequence[bytes]
) -> list[Assessment]:
    """Judges mail from files, reading only the token rows that it needs."""
    with database.read() as tx:
        state = stored.read(tx, settings.classifier)
        readings = [read_stored(content, state.secret) for content in messages]
        if readings:
            keys = np.concatenate([reading.features.keys for reading in readings])
            stored.load_rows(tx, state.model.table, keys)
    return [assess(Mail(b""), r, [r.signature], state.model, {}, settings) for r in readings]
