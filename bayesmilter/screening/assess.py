"""From a message's tokens to a decision."""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import NamedTuple, TypeVar

import numpy as np

from bayesmilter import policy
from bayesmilter.classifier.scoring import Model
from bayesmilter.config import Settings
from bayesmilter.learning.readable import log_skipped, try_reading
from bayesmilter.mail.mailboxes import Stored
from bayesmilter.store import Database
from bayesmilter.store import model as stored
from bayesmilter.types import Decision, Mail, Reading, Score

T = TypeVar("T")


class Assessment(NamedTuple):
    reading: Reading
    score: Score
    decision: Decision


def assess(
    mail: Mail, reading: Reading, model: Model, personal: policy.Personal, settings: Settings
) -> Assessment:
    score = model.score(reading.features)
    verdict = policy.judge(score.log_odds, model.ready, settings.classifier)
    opinion = Decision(verdict, "score", log_odds=score.log_odds)
    return Assessment(reading, score, policy.decide(opinion, mail, reading, personal, settings))


def assess_stored(
    database: Database, settings: Settings, messages: Iterable[tuple[T, bytes]]
) -> Iterator[tuple[T, Assessment]]:
    """Judges named mail from files, reading only the token rows that it needs.

    A message that cannot be read is logged and left out.
    """
    with database.read() as tx:
        secret = stored.secret(tx)
    readings = _readings(messages, secret)
    while batch := list(islice(readings, 1000)):
        with database.read() as tx:
            model = stored.read(tx, settings.classifier).model
            stored.load_rows(tx, model.table, np.concatenate([r.features.keys for _, r in batch]))
        for name, reading in batch:
            yield name, assess(Mail(b""), reading, model, {}, settings)


def _readings(messages: Iterable[tuple[T, bytes]], secret: bytes) -> Iterator[tuple[T, Reading]]:
    for name, content in messages:
        shown = name.name if isinstance(name, Stored) else str(name)
        if reading := try_reading(shown, content, secret, log_skipped):
            yield name, reading
