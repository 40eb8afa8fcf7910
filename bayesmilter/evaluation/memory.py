"""A site's model and reports, kept in memory and guarded as the server guards them."""

from collections.abc import Collection
from itertools import islice

from bayesmilter.classifier.scoring import Model
from bayesmilter.config.learning import Classifier
from bayesmilter.evaluation.samples import Sample
from bayesmilter.learning import copies, harm, lesson
from bayesmilter.learning.allowances import HEALING_LESSONS, TRUSTED_SOURCES, Charge, party_of
from bayesmilter.store.ledger import Entry
from bayesmilter.store.reports import Sketched
from bayesmilter.types import Features, Label, Source

INDEXED_TOGETHER = 100


class Memory:
    """`waiting` counts the reports that the guards refused. No admin approves them."""

    def __init__(self, classifier: Classifier) -> None:
        self.model = Model(classifier)
        self.waiting = 0
        self._taught: dict[str, tuple[Entry, Source]] = {}
        self._trusted = 0
        self._charges: list[tuple[int, Charge]] = []
        self._sketches: dict[tuple[Label, Source], list[Sketched]] = {}
        self._recent: list[Sketched] = []
        self._indexes = copies.Copies(), copies.Copies()

    def log_odds(self, features: Features) -> float:
        own = self.model.score(features).log_odds
        found = [report for index in self._indexes for report in index.of(features)]
        return copies.raised(own, copies.heeded(found, own), self.model)

    def report(self, sample: Sample, label: Label, source: Source, user: str = "") -> None:
        entry = Entry(sample.summary.identity, sample.features)
        if entry.identity in self._taught:
            return
        if source in TRUSTED_SOURCES:
            self._trusted += 1
        else:
            party = party_of(source, user)
            [charge] = harm.try_out(self.model, self, [harm.Claim(party, label, entry)])
            if charge is None:
                self.waiting += 1
                return
            self._charges.append((self._trusted, charge))
            entry.strength = charge.strength
        entry.label = label
        entry.weights = lesson.teach(self.model, entry.features, label, entry.strength)
        self._taught[entry.identity] = entry, source
        if self.model.fit_is_stale:
            taught = [entry for entry, _ in self._taught.values()]
            self.model.refit((each.features, each.label) for each in taught if each.label)
        if source in copies.REMEMBERED_SOURCES and (sketch := copies.sketch(entry.features)):
            self._remember(Sketched(len(self._taught), user, source, label, True, sketch))

    def lessons(self, label: Label, pick: harm.Pick, but: Collection[str]) -> list[Entry]:
        suitable = (
            entry
            for entry, source in reversed(self._taught.values())
            if entry.label == label and source in pick.sources and entry.identity not in but
        )
        if pick.hard:
            suitable = (entry for entry in suitable if entry.moved_weights)
        return list(islice(suitable, pick.newest))

    def charges(self) -> list[Charge]:
        forgiven = self._trusted - HEALING_LESSONS
        return [charge for trusted, charge in self._charges if trusted > forgiven]

    def _remember(self, report: Sketched) -> None:
        """The newest have a small index of their own, so that the large one is seldom rebuilt."""
        same_kind = self._sketches.setdefault((report.label, report.source), [])
        same_kind.append(report)
        del same_kind[: -copies.REMEMBERED]
        self._recent.append(report)
        large = self._indexes[0]
        if len(self._recent) >= INDEXED_TOGETHER:
            large = copies.Copies([each for kind in self._sketches.values() for each in kind])
            self._recent = []
        self._indexes = large, copies.Copies(tuple(self._recent))
