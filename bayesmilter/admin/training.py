"""Users' and admins' reports: listing them, taking them back, and approving those that wait."""

from dataclasses import replace

from bayesmilter.admin.site import Site
from bayesmilter.errors import BayesmilterError
from bayesmilter.learning import open_learner
from bayesmilter.mail.printable import local_time, plural
from bayesmilter.store import Transaction, reports
from bayesmilter.store.reports import Selection, Tally, Vote


class ChangedError(BayesmilterError):
    """The reports are no longer those that the admin was shown."""


def find(site: Site, selection: Selection, newest: int | None = None) -> list[Vote]:
    with site.database.read() as tx:
        return reports.find(tx, selection, newest)


def tally(site: Site, selection: Selection) -> list[Tally]:
    with site.database.read() as tx:
        return reports.tally(tx, selection)


def undo(site: Site, selection: Selection, shown: int | None = None) -> list[Vote]:
    """`shown` is how many reports the admin agreed to."""
    with open_learner(site.database, site.settings) as learner:
        votes = _as_shown(learner.tx, selection, shown)
        learner.withdraw(votes)
        _log(site, learner.tx, "undo", "Undid", selection, votes)
    return votes


def approve(site: Site, selection: Selection, shown: int | None = None) -> list[Vote]:
    with open_learner(site.database, site.settings) as learner:
        votes = _as_shown(learner.tx, replace(selection, waiting=True), shown)
        learner.approve(votes)
        _log(site, learner.tx, "approve", "Approved", selection, votes)
    return votes


def _as_shown(tx: Transaction, selection: Selection, shown: int | None) -> list[Vote]:
    votes = reports.find(tx, selection)
    if shown is not None and len(votes) > shown:
        raise ChangedError(f"{len(votes)} reports match now, not {shown}; nothing was changed")
    return votes


def _log(
    site: Site, tx: Transaction, action: str, verb: str, selection: Selection, votes: list[Vote]
) -> None:
    if votes:
        sources = ", ".join(sorted({vote.source for vote in votes}))
        period = f"{local_time(votes[0].at)} to {local_time(votes[-1].at)}"
        detail = f"{verb} {plural(len(votes), 'report')} ({sources}; {period})."
        site.log_within(tx, action, selection.user or "", detail)
