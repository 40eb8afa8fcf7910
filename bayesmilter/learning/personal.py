"""What people's reports say about new mail, apart from what they taught the model."""

from dataclasses import replace

from bayesmilter.learning import copies
from bayesmilter.learning.votes import personal_verdicts
from bayesmilter.store import Transaction, reports
from bayesmilter.store.reports import Selection
from bayesmilter.types import ADMIN_SOURCES, USER_SOURCES, Label

_PERSONAL = Selection(sources=USER_SOURCES, verified=True)


class Reported(dict[tuple[str, str], Label]):
    """Personal verdicts by user and verified author, with the texts that were reported."""

    copies = copies.Copies()
    total = 0
    """How many reports there were when it was read, of any kind."""
    last_sequence = 0


def load_copies(tx: Transaction) -> copies.Copies:
    labels: tuple[Label, ...] = ("ham", "spam")
    sketched = [
        report
        for sources in (ADMIN_SOURCES, USER_SOURCES)
        for label in labels
        for report in reports.sketched(tx, label, sources, copies.REMEMBERED)
    ]
    return copies.Copies(sketched)


def load_reported(tx: Transaction, earlier: Reported | None = None) -> Reported:
    """If no report has gone since `earlier`, only the users who have made one are read again."""
    total, kept, selections = reports.count(tx, Selection()), {}, [_PERSONAL]
    if earlier is not None:
        added = reports.tally(tx, Selection(after=earlier.last_sequence))
        if earlier.total + sum(tally.reports for tally in added) == total:
            users = {tally.reporter for tally in added if tally.source in USER_SOURCES}
            kept = {pair: label for pair, label in earlier.items() if pair[0] not in users}
            selections = [replace(_PERSONAL, user=user) for user in users]
    reported = Reported(kept)
    for selection in selections:
        reported.update(personal_verdicts(reports.find(tx, selection)))
    reported.copies = load_copies(tx)
    reported.total, reported.last_sequence = total, reports.last_sequence(tx)
    return reported
