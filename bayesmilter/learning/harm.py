"""Tries reports out on the model, and refuses those that would cost other people too much.

A report of spam pushes good mail toward Junk, and a report of ham lets spam through. Its harm is
the rise in that risk, as a logarithm, so that harms add up. The server and `evaluate` both decide
here.
"""

import math
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple, Protocol, get_args

from bayesmilter.classifier.scoring import Model
from bayesmilter.config.learning import ENOUGH
from bayesmilter.learning import copies, lesson
from bayesmilter.learning.allowances import TRAPS, TRUSTED_SOURCES, Account, Allowances, Charge
from bayesmilter.learning.canaries import Canaries
from bayesmilter.learning.first_spam import stands_apart
from bayesmilter.learning.guards import GUARDED_SOURCES
from bayesmilter.store.columns import batches
from bayesmilter.store.ledger import Entry
from bayesmilter.types import ADMIN_SOURCES, Features, Ints, Label, Source

BEYOND_DOUBT = math.log(30)
"""A report with which the model agrees this firmly teaches it little, and is not tried."""
STRENGTHS = (1.0, 0.8, 0.6, 0.4, 0.2, 0.0)
FIRST_SPAM_AT_ONCE = 60
MAX_TRIALS = 40
"""More reports than this are tried several at a time, which bounds the time under the lock."""


class Claim(NamedTuple):
    """A report to be tried. `entry` has the message, and how it is taught so far."""

    party: str
    label: Label
    entry: Entry


class Pick(NamedTuple):
    """The `newest` lessons from these sources. `hard` ones are those that moved weights."""

    sources: Sequence[Source]
    newest: int
    hard: bool = False


CANARIES: dict[Label, list[Pick]] = {
    "ham": [Pick(TRUSTED_SOURCES, 100, hard=True), Pick(ADMIN_SOURCES, 100), Pick(["self"], 50)],
    "spam": [Pick(ADMIN_SOURCES, 400), Pick(["self"], 100)],
}
"""The good mail that gets junked is unusual, so hard lessons must stand in for it."""
ENOUGH_CANARIES = 50
LAST_RESORT = Pick(GUARDED_SOURCES, 200)


class Past(Protocol):
    """What has been taught: in the database, or in a replay's memory."""

    def lessons(self, label: Label, pick: Pick, but: Collection[str]) -> list[Entry]:
        """Leaves out the messages named. The model is ready to score the rest."""

    def charges(self) -> Iterable[Charge]:
        """Those not yet forgiven, oldest first."""


def try_out(model: Model, past: Past, claims: Sequence[Claim]) -> list[Charge | None]:
    """What each claim costs, or None if that is too much. The model is left as it was."""
    charges: list[Charge | None] = []
    doubted: dict[Account, list[int]] = defaultdict(list)
    for number, (party, label, entry) in enumerate(claims):
        log_odds = model.score(entry.features).log_odds
        agreement = log_odds if label == "spam" else -log_odds
        account = Account(party, label, surprising=agreement < 0)
        charges.append(Charge(account, 0.0))
        if entry.label != label and (entry.label or agreement < BEYOND_DOUBT):
            doubted[account].append(number)
    if doubted:
        trial = _Trial(model, past, {claim.entry.identity for claim in claims})
        for account, numbers in doubted.items():
            found = trial.weigh(account, [claims[number].entry for number in numbers])
            for number, charge in zip(numbers, found, strict=True):
                charges[number] = charge
        trial.end()
    return charges


class _Trial:
    """Lessons that are allowed stay in the model until the end, so that others are tried on top."""

    def __init__(self, model: Model, past: Past, reported: Collection[str]) -> None:
        self._model = model
        self._past = past
        self._reported = reported
        self._unfitted = model.unfitted
        self._lacks_spam = model.taught["spam"] < ENOUGH["spam"]
        self._allowances = Allowances(past.charges())
        self._canaries: dict[Label, Canaries] = {}
        self._steps: list[tuple[Features, Label, Ints | None, int]] = []
        self._tried: set[str] = set()

    def weigh(self, account: Account, entries: Sequence[Entry]) -> list[Charge | None]:
        """All together, or else a few at a time."""
        if account.label == "spam" and self._lacks_spam:
            return self._weigh_first_spam(account, entries)
        canaries = self._canaries_of("ham" if account.label == "spam" else "spam")
        if len(entries) > 1 and (charge := self._attempt(account, entries, canaries)):
            return [charge] * len(entries)
        charges: list[Charge | None] = []
        for some in batches(entries, math.ceil(len(entries) / MAX_TRIALS)):
            charges += [self._fit(account, some, canaries)] * len(some)
        return charges

    def end(self) -> None:
        self._go_back(0)
        self._model.unfitted = self._unfitted

    def _weigh_first_spam(self, account: Account, entries: Sequence[Entry]) -> list[Charge | None]:
        ham = self._past.lessons("ham", Pick(TRUSTED_SOURCES, ENOUGH["ham"]), self._reported)
        if len(ham) < ENOUGH_CANARIES:
            return [Charge(account, 0.0)] * len(entries)
        known = self._past.lessons("spam", Pick(get_args(Source), ENOUGH["spam"]), self._reported)
        charges: list[Charge | None] = []
        for some in batches(entries, max(FIRST_SPAM_AT_ONCE, len(entries) // MAX_TRIALS)):
            sound = stands_apart(self._model.classifier, ham, [*known, *some])
            charges += [Charge(account, 0.0) if sound else None] * len(some)
        return charges

    def _fit(self, account: Account, entries: Sequence[Entry], canaries: Canaries) -> Charge | None:
        """An honest rescue can cost a whole allowance, so a party's first report is weakened."""
        may_weaken = len(entries) == 1 and self._allowances.is_ample(account)
        for strength in STRENGTHS if may_weaken else [1.0]:
            if charge := self._attempt(account, entries, canaries, strength):
                return charge
        if len(entries) == 1 and self._is_worth_remembering(account, entries[0]):
            self._allowances.spend(charge := Charge(account, 0.0, strength=0.0))
            return charge
        return None

    def _is_worth_remembering(self, account: Account, entry: Entry) -> bool:
        """Spam that is too costly to learn can still have its near copies junked."""
        return (
            account.label == "spam"
            and account.party != TRAPS
            and not entry.label
            and self._allowances.may_remember(account)
            and bool(copies.sketch(entry.features))
            and self._model.score(entry.features).log_odds > copies.FIRMLY_HAM
        )

    def _attempt(
        self, account: Account, entries: Sequence[Entry], canaries: Canaries, strength: float = 1.0
    ) -> Charge | None:
        """Returns each message's share."""
        model, start = self._model, len(self._steps)
        distinct = {entry.identity: entry for entry in entries}
        for entry in distinct.values():
            if entry.label and entry.identity not in self._tried:
                model.apply(entry.features, entry.label, entry.weights, -1)
                self._steps.append((entry.features, entry.label, entry.weights, -1))
            weights = lesson.teach(model, entry.features, account.label, strength)
            self._steps.append((entry.features, account.label, weights, 1))
        risk = canaries.measure()
        harm, left = risk - canaries.risk, self._allowances.left(account)
        if harm > left:
            self._go_back(start)
            return None
        if strength < 1:
            # Otherwise a party could go on making reports that are too weak to cost anything.
            harm = left
        canaries.risk = risk
        self._tried.update(distinct)
        self._allowances.spend(Charge(account, harm))
        return Charge(account, harm / len(entries), strength)

    def _go_back(self, steps: int) -> None:
        while len(self._steps) > steps:
            features, label, weights, sign = self._steps.pop()
            self._model.apply(features, label, weights, -sign)

    def _canaries_of(self, label: Label) -> Canaries:
        if canaries := self._canaries.get(label):
            canaries.risk = canaries.measure()
            return canaries
        entries: list[Entry] = []
        passed_over = set(self._reported)
        for pick in [*CANARIES[label], LAST_RESORT]:
            if pick != LAST_RESORT or len(entries) < ENOUGH_CANARIES:
                entries += self._past.lessons(label, pick, passed_over)
                passed_over.update(entry.identity for entry in entries)
        self._canaries[label] = Canaries(self._model, label, entries)
        return self._canaries[label]
