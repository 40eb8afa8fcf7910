"""What people's reports say about new mail, apart from what they taught the model."""

from bayesmilter.learning import copies
from bayesmilter.learning.votes import personal_verdicts
from bayesmilter.store import Transaction, reports
from bayesmilter.types import ADMIN_SOURCES, USER_SOURCES, Label


class Reported(dict[tuple[str, str], Label]):
    """Personal verdicts by user and verified author, with the texts that were reported."""

    copies = copies.Copies()


def load_copies(tx: Transaction) -> copies.Copies:
    labels: tuple[Label, ...] = ("ham", "spam")
    sketched = [
        report
        for sources in (ADMIN_SOURCES, USER_SOURCES)
        for label in labels
        for report in reports.sketched(tx, label, sources, copies.REMEMBERED)
    ]
    return copies.Copies(sketched)


def load_reported(tx: Transaction) -> Reported:
    reported = Reported(personal_verdicts(reports.on_verified_authors(tx)))
    reported.copies = load_copies(tx)
    return reported
