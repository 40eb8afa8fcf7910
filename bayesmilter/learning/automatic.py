"""What the filter teaches itself: mail to spam traps, and mail about which it has no doubt.

People report mostly spam. Without this the model would drift toward junking good mail.
"""

import math
import time

from bayesmilter.classifier.scoring import Model
from bayesmilter.config import Settings
from bayesmilter.config.learning import Classifier
from bayesmilter.learning.learner import Learner, open_learner
from bayesmilter.store import Database, pending, reports
from bayesmilter.store.history import Scan
from bayesmilter.types import Features, Label, Reading, Report

SURELY_HAM = -0.5
SURELY_SPAM = math.log(1000)
BATCH = 500


def undoubted(log_odds: float, classifier: Classifier) -> Label | None:
    """The label that a score supports. It must do so on arrival and again after the delay.

    A site's cost ratio only narrows the gate: mail is never learned against its own verdict.
    """
    threshold = math.log(classifier.cost_ratio)
    if log_odds > max(SURELY_SPAM, threshold):
        return "spam"
    return "ham" if log_odds < min(SURELY_HAM, threshold) else None


def confirms(model: Model, features: Features, label: Label) -> bool:
    """The second half of the gate.

    An untrained model junks nothing, so nobody ever rescues ham for it. Once it has spam enough, it
    may teach itself the ham that it lacks.
    """
    missing = model.classifier.missing(model.taught)
    able = not missing or (label == "ham" and "spam" not in missing)
    return able and undoubted(model.score(features).log_odds, model.classifier) == label


def candidate(reading: Reading, scan: Scan, settings: Settings) -> pending.Candidate | None:
    """The lesson that a message just scanned may become."""
    learning = settings.learning
    if scan.reason != "score" or scan.action == "defer":
        return None
    for trap in map(settings.users.canonical, learning.traps):
        if trap in scan.users:
            return pending.Candidate(scan.at, Report(_bare(reading), "spam", "trap", trap), ())
    if not (learning.self_training and (settings.imap or learning.spool)):
        return None
    label = undoubted(scan.log_odds, settings.classifier)
    # Nobody can object to the verdict on mail that they never get.
    if not label or scan.action == "reject":
        return None
    due = scan.at + learning.grace_hours * 3600
    return pending.Candidate(due, Report(_bare(reading), label, "self"), scan.users)


def _bare(reading: Reading) -> Reading:
    return reading._replace(features=reading.features._replace(lines=""))


def doubt(learner: Learner, identity: str) -> None:
    """Drops the filter's own lesson from a message, whether it is still waiting or learned."""
    pending.remove(learner.tx, [identity])
    votes = reports.about(learner.tx, [identity])[identity]
    learner.withdraw([vote for vote in votes if vote.source == "self"])


def learn_due(database: Database, settings: Settings) -> int:
    """Learns the mail whose grace period is over. Returns how many messages passed the gate."""
    passed, grace = 0, settings.learning.grace_hours * 3600
    with database.read() as tx:
        ahead = pending.any_ahead(tx, time.time(), grace)
    if ahead:
        with database.write() as tx:
            pending.bring_forward(tx, time.time(), grace)
    while True:
        with database.read() as tx:
            if not pending.due(tx, time.time(), 1):
                return passed
        with open_learner(database, settings) as learner:
            due = pending.due(learner.tx, time.time(), BATCH)
            pending.remove(learner.tx, [report.reading.summary.identity for report in due])
            learner.locked.load([report.reading.features for report in due])
            sure = [
                report
                for report in due
                if report.source == "trap"
                or confirms(learner.locked.model, report.reading.features, report.label)
            ]
            learner.learn(sure)
            passed += len(sure)
