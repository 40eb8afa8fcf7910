"""From a message's tokens to a decision."""

from collections import ChainMap
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import NamedTuple, TypeVar, cast

import numpy as np

from bayesmilter import policy
from bayesmilter.classifier.scoring import Model
from bayesmilter.config import Settings
from bayesmilter.learning import copies
from bayesmilter.learning.personal import Reported, load_copies
from bayesmilter.learning.readable import log_skipped, try_reading
from bayesmilter.mail.mailboxes import Stored
from bayesmilter.policy.personal import THIS_TEXT
from bayesmilter.store import Database
from bayesmilter.store import model as stored
from bayesmilter.types import USER_SOURCES, Decision, Mail, Reading, Score

NEAR_COPY = "Its text is a near copy of reported spam, which raised its score."

T = TypeVar("T")


class Assessment(NamedTuple):
    reading: Reading
    score: Score
    decision: Decision


def assess(
    mail: Mail, reading: Reading, model: Model, personal: policy.Personal, settings: Settings
) -> Assessment:
    score = model.score(reading.features)
    reports = personal.copies.of(reading.features) if isinstance(personal, Reported) else []
    log_odds = score.log_odds
    if reports := copies.heeded(reports, log_odds):
        log_odds = copies.raised(log_odds, reports, model)
        wishes = {(r.reporter, THIS_TEXT): r.label for r in reports if r.source in USER_SOURCES}
        personal = ChainMap(wishes, cast(Reported, personal))
    verdict = policy.judge(log_odds, model.ready, settings.classifier)
    opinion = Decision(verdict, "score", log_odds=log_odds)
    decision = policy.decide(opinion, mail, reading, personal, settings)
    if log_odds != score.log_odds and not decision.note:
        decision = decision._replace(note=NEAR_COPY)
    return Assessment(reading, score, decision)


def assess_stored(
    database: Database, settings: Settings, messages: Iterable[tuple[T, bytes]]
) -> Iterator[tuple[T, Assessment]]:
    """Judges named mail from files, reading only the token rows that it needs.

    A message that cannot be read is logged and left out.
    """
    with database.read() as tx:
        secret, reported = stored.secret(tx), Reported()
        reported.copies = load_copies(tx)
    readings = _readings(messages, secret)
    while batch := list(islice(readings, 1000)):
        with database.read() as tx:
            model = stored.read(tx, settings.classifier).model
            stored.load_rows(tx, model.table, np.concatenate([r.features.keys for _, r in batch]))
        for name, reading in batch:
            yield name, assess(Mail(b""), reading, model, reported, settings)


def _readings(messages: Iterable[tuple[T, bytes]], secret: bytes) -> Iterator[tuple[T, Reading]]:
    for name, content in messages:
        shown = name.name if isinstance(name, Stored) else str(name)
        if reading := try_reading(shown, content, secret, log_skipped):
            yield name, reading
