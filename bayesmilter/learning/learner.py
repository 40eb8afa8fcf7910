"""Records reports and brings the model into line with them.

After every transaction, each message is taught under the label of its prevailing vote, and the
token table is the sum of the ledger.
"""

import time
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Literal, NamedTuple

from bayesmilter.config import Settings
from bayesmilter.learning import guards
from bayesmilter.learning.locked_model import LockedModel
from bayesmilter.learning.votes import is_repeat, prevailing
from bayesmilter.store import Database, Transaction, ledger, reports
from bayesmilter.store.clock import SKEW_SECONDS
from bayesmilter.store.columns import batches
from bayesmilter.store.ledger import Entry
from bayesmilter.store.reports import Selection, Vote
from bayesmilter.types import AUTOMATIC_SOURCES, USER_SOURCES, Features, Label, Report

Outcome = Literal["learned", "corrected", "known", "held", "cancelled"]
Outcomes = Counter[tuple[Label, Outcome]]

LARGE_UNDO = 100
"""Later lessons were shaped by the undone ones. With this many, the rest are learned again."""


class Standing(NamedTuple):
    """How a message is taught, and when that was."""

    label: Label | None
    sequence: int


@contextmanager
def open_learner(
    database: Database, settings: Settings, any_rule: bool = False
) -> Iterator["Learner"]:
    """Holds the model's lock. All that is done inside is committed together or not at all."""
    with database.write() as tx:
        learner = Learner(tx, settings, any_rule)
        yield learner
        learner.locked.save()


def learn(database: Database, settings: Settings, batch: Sequence[Report]) -> list[Outcome]:
    with open_learner(database, settings) as learner:
        return learner.learn(batch)


class Learner:
    def __init__(self, tx: Transaction, settings: Settings, any_rule: bool) -> None:
        self.tx = tx
        self.locked = LockedModel(tx, settings.classifier, any_rule)
        self._settings = settings

    def learn(self, batch: Sequence[Report]) -> list[Outcome]:
        """Learns the reports in turn, and says what became of each."""
        now = time.time()
        votes = reports.about(self.tx, [report.reading.summary.identity for report in batch])
        self.locked.load([r.reading.features for r in batch if r.source in USER_SOURCES])
        cast: dict[int, Vote] = {}
        for number, report in enumerate(batch):
            earlier = votes[report.reading.summary.identity]
            if not is_repeat(report, earlier):
                cast[number] = self._vote(report, now)
                earlier.append(cast[number])
        cast, recalled = self._guard(cast, now)
        reports.add(self.tx, list(cast.values()))
        offered = {vote.identity: batch[n].reading.features for n, vote in cast.items()}
        moves = self._settle([*recalled, *cast.values()], offered)
        return [_outcome(cast.get(number), moves) for number in range(len(batch))]

    def withdraw(self, votes: Sequence[Vote]) -> None:
        """Takes reports back, as if they had never been made."""
        if not votes:
            return
        reports.remove(self.tx, votes)
        moves = self._settle(votes, {})
        self.locked.wants_fresh_fit = True
        undone = [old.sequence for old, new in moves.values() if old.label not in (None, new.label)]
        in_order = self._settings.classifier.rule == "weighted"
        if in_order and len(undone) >= LARGE_UNDO and ledger.count_after(self.tx, min(undone)):
            self.locked.replay([identity for identity, _ in ledger.taught(self.tx)])

    def approve(self, votes: Sequence[Vote]) -> None:
        reports.set_waiting(self.tx, votes, "")
        self._settle(votes, {})

    def _vote(self, report: Report, now: float) -> Vote:
        reading, model = report.reading, self.locked.model
        surprising = (
            report.source in USER_SOURCES
            and report.label == "spam"
            and model.ready
            and model.score(reading.features).log_odds < guards.SURPRISE_LOG_ODDS
        )
        return Vote(
            sequence=self.locked.state.next_sequence(),
            identity=reading.summary.identity,
            reporter=report.user,
            at=now,
            source=report.source,
            label=report.label,
            waiting="",
            approved=False,
            surprising=surprising,
            verified=bool(reading.verified_author),
            author=reading.summary.author,
            message_id=reading.summary.message_id,
            subject=reading.summary.subject,
        )

    def _guard(self, cast: dict[int, Vote], now: float) -> tuple[dict[int, Vote], list[Vote]]:
        """The new votes as they are to be stored, and the earlier ones that now wait too."""
        by_user: dict[tuple[str, bool], list[Vote]] = defaultdict(list)
        for vote in cast.values():
            if vote.source in USER_SOURCES or vote.source == "answered":
                by_user[vote.reporter, vote.source == "answered"].append(vote)
        reasons: dict[int, str] = {}
        recalled: list[Vote] = []
        for (user, answered), new in by_user.items():
            sources = ("answered",) if answered else USER_SOURCES
            since = now - guards.SURPRISE_SECONDS
            recent = Selection(
                user=user, sources=sources, since=since, until=now + SKEW_SECONDS, approved=False
            )
            earlier = reports.find(self.tx, recent)
            reasons |= guards.reasons_to_wait(earlier, new, self._settings.learning)
            if not answered:
                recalled += [v for v in earlier if v.sequence in reasons and not v.waiting]
        for reason in {reasons[vote.sequence] for vote in recalled}:
            reports.set_waiting(
                self.tx, [v for v in recalled if reasons[v.sequence] == reason], reason
            )
        # Answering or flagging is not meant as a report, so too much of it is only ignored.
        return {
            number: vote._replace(waiting=reasons.get(vote.sequence, ""))
            for number, vote in cast.items()
            if not (vote.source == "answered" and vote.sequence in reasons)
        }, recalled

    def _settle(
        self, changed: Sequence[Vote], offered: dict[str, Features]
    ) -> dict[str, tuple[Standing, Standing]]:
        """Teaches each message that these votes are about by all the votes that it now has."""
        moves = {}
        for batch in batches(list(dict.fromkeys(vote.identity for vote in changed))):
            votes = reports.about(self.tx, batch)
            stored = ledger.find(self.tx, batch)
            entries = [stored.get(name) or Entry(name, offered[name]) for name in batch]
            self.locked.load([entry.features for entry in entries])
            for entry in entries:
                before, ruling = (
                    Standing(entry.label, entry.sequence),
                    prevailing(votes[entry.identity]),
                )
                if entry.label != (ruling.label if ruling else None):
                    self.locked.unteach(entry)
                    if ruling:
                        self.locked.teach(entry, ruling.label)
                entry.automatic = bool(ruling and ruling.source in AUTOMATIC_SOURCES)
                entry.sequence = entry.sequence or self.locked.state.next_sequence()
                moves[entry.identity] = before, Standing(entry.label, entry.sequence)
            ledger.add(self.tx, [entry for entry in entries if entry.identity not in stored])
            ledger.amend(self.tx, [entry for entry in stored.values() if votes[entry.identity]])
            ledger.remove(self.tx, [name for name in batch if not votes[name]])
            self.locked.changed = True
        if any(vote.verified and vote.source in USER_SOURCES for vote in changed):
            self.locked.state.personal_generation += 1
        return moves


def _outcome(vote: Vote | None, moves: dict[str, tuple[Standing, Standing]]) -> Outcome:
    if vote is None:
        return "known"
    if vote.waiting:
        return "held"
    before, after = moves[vote.identity]
    if after.label != vote.label:
        return "cancelled"
    return "known" if before.label == after.label else "corrected" if before.label else "learned"
