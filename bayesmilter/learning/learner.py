"""Records reports and brings the model into line with them.

After every transaction, each message is taught under the label of its prevailing vote, and the
token table is the sum of the ledger.
"""

import time
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Literal, NamedTuple

from bayesmilter.config import Settings
from bayesmilter.learning import copies, guards, harm
from bayesmilter.learning.allowances import party_of
from bayesmilter.learning.locked_model import LockedModel
from bayesmilter.learning.order import mixed
from bayesmilter.learning.stored_past import StoredPast
from bayesmilter.learning.votes import is_repeat, prevailing
from bayesmilter.store import Database, Transaction, ledger, reports
from bayesmilter.store.clock import SKEW_SECONDS
from bayesmilter.store.columns import batches
from bayesmilter.store.ledger import Entry
from bayesmilter.store.reports import Selection, Vote
from bayesmilter.types import AUTOMATIC_SOURCES, DAY, USER_SOURCES, Features, Label, Report, Source

Outcome = Literal["learned", "corrected", "known", "held", "cancelled"]
"""Scripts read these words. "held" is for a report that waits."""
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
        now, model = time.time(), self.locked.model
        lacking = not model.ready and any(model.taught.values())
        votes = reports.about(self.tx, [report.reading.summary.identity for report in batch])
        cast: dict[int, Vote] = {}
        for number, report in enumerate(batch):
            earlier = votes[report.reading.summary.identity]
            if not is_repeat(report, earlier):
                cast[number] = self._vote(report, now)
                earlier.append(cast[number])
        offered = {vote.identity: batch[n].reading.features for n, vote in cast.items()}
        recalled = self._apply_limits(cast, now)
        self._try_out(cast, offered)
        # Answering or flagging is not meant as a report, so too much of it is only ignored.
        cast = {n: v for n, v in cast.items() if not (v.source == "answered" and v.waiting)}
        sketches = {
            vote.sequence: copies.sketch(offered[vote.identity])
            for vote in cast.values()
            if vote.source in copies.REMEMBERED_SOURCES
        }
        reports.add(self.tx, list(cast.values()), sketches)
        moves = self._settle([*recalled, *cast.values()], offered)
        if lacking and model.ready and len({vote.label for vote in cast.values()}) == 1:
            self._mix()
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

    def _mix(self) -> None:
        """A model that got all its ham before its spam would start by junking good mail."""
        if self._settings.classifier.rule == "weighted":
            self.locked.replay(mixed(ledger.taught(self.tx)))

    def _vote(self, report: Report, now: float) -> Vote:
        reading = report.reading
        return Vote(
            sequence=self.locked.state.next_sequence(),
            identity=reading.summary.identity,
            reporter=report.user,
            at=now,
            source=report.source,
            label=report.label,
            waiting="",
            approved=False,
            surprising=False,
            verified=bool(reading.verified_author),
            author=reading.summary.author,
            message_id=reading.summary.message_id,
            subject=reading.summary.subject,
        )

    def _apply_limits(self, cast: dict[int, Vote], now: float) -> list[Vote]:
        """Marks the new votes that are over a limit. Returns the earlier ones that now wait too."""
        limits = self._settings.learning
        by_user: dict[tuple[str, tuple[Source, ...]], list[Vote]] = defaultdict(list)
        for vote in cast.values() if limits.bulk_move or limits.daily_cap else ():
            if vote.source in USER_SOURCES:
                by_user[vote.reporter, USER_SOURCES].append(vote)
            elif vote.source == "answered":
                by_user[vote.reporter, ("answered",)].append(vote)
        reasons: dict[int, str] = {}
        recalled: list[Vote] = []
        # A vote from the future was stamped by a clock that has since been set back.
        today = Selection(since=now - DAY, until=now + SKEW_SECONDS, approved=False)
        for (user, sources), new in by_user.items():
            earlier = reports.find(self.tx, replace(today, user=user, sources=sources))
            reasons |= guards.over_the_limits(earlier, new, limits)
            if sources == USER_SOURCES:
                recalled += [v for v in earlier if v.sequence in reasons and not v.waiting]
        reports.set_waiting(self.tx, recalled, "bulk")
        for number, vote in cast.items():
            cast[number] = vote._replace(waiting=reasons.get(vote.sequence, ""))
        return recalled

    def _try_out(self, cast: dict[int, Vote], offered: dict[str, Features]) -> None:
        """Marks the new votes that would do too much harm, and notes the harm of the others."""
        users, learning = self._settings.users, self._settings.learning
        trusted = {users.canonical(user) for user in learning.trusted_users}
        tried = {
            number: vote
            for number, vote in cast.items()
            if vote.source in guards.GUARDED_SOURCES
            and not vote.waiting
            and (vote.source == "trap" or vote.reporter not in trusted)
        }
        stored = ledger.find(self.tx, [vote.identity for vote in tried.values()])
        claims = []
        for vote in tried.values():
            entry = stored.get(vote.identity) or Entry(vote.identity, offered[vote.identity])
            claims.append(harm.Claim(party_of(vote.source, vote.reporter), vote.label, entry))
        self.locked.load([claim.entry.features for claim in claims])
        charges = harm.try_out(self.locked.model, StoredPast(self.locked), claims)
        for (number, vote), charge in zip(tried.items(), charges, strict=True):
            if charge:
                cast[number] = vote._replace(
                    harm=charge.harm, strength=charge.strength, surprising=charge.account.surprising
                )
            else:
                cast[number] = vote._replace(waiting="harmful")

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
                if not ruling:
                    self.locked.unteach(entry)
                elif (entry.label, entry.strength) != (ruling.label, ruling.strength):
                    self.locked.unteach(entry)
                    entry.strength = ruling.strength
                    self.locked.teach(entry, ruling.label)
                entry.automatic = bool(ruling and ruling.source in AUTOMATIC_SOURCES)
                entry.sequence = entry.sequence or self.locked.state.next_sequence()
                moves[entry.identity] = before, Standing(entry.label, entry.sequence)
            ledger.add(self.tx, [entry for entry in entries if entry.identity not in stored])
            ledger.amend(self.tx, [entry for entry in stored.values() if votes[entry.identity]])
            ledger.remove(self.tx, [name for name in batch if not votes[name]])
            self.locked.changed = True
        if any(vote.source in copies.REMEMBERED_SOURCES for vote in changed):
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
