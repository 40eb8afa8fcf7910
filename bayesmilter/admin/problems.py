"""What is wrong with a running node and its site, and what to do about it."""

import os
import time
from pathlib import Path
from typing import NamedTuple

from bayesmilter.admin.site import Site
from bayesmilter.admin.status import Status
from bayesmilter.errors import BayesmilterError, StoreError, cause_of
from bayesmilter.mail.printable import ago, plural
from bayesmilter.screening.metrics import HUNG_SECONDS, Metrics
from bayesmilter.store import held, history, history_index
from bayesmilter.store.history_index import Wanted
from bayesmilter.types import DAY

SILENT_SECONDS = 300

_DATABASE_REMEDY = (
    "Mail still flows, but none is held, recorded or learned. Check the database server, its disk,"
    " and whether something holds a lock."
)
_DOCTOR = "Run `bayesmilter doctor`, and read the server's log."
_INCIDENTS = {
    "hold_failures": "{} could not be held, and went out marked as spam",
    "history_dropped": "{} could not be recorded in the history",
    "upstream_errors": "{} could not be handed to Postfix",
}


class Problem(NamedTuple):
    """A grave one means that a part is failing now. `page` is where the console shows more."""

    what: str
    remedy: str
    grave: bool = True
    page: str = ""


def database_answers(metrics: Metrics) -> bool:
    """As the workers last found it. Asking a frozen database would hang."""
    return time.time() - min(metrics.each("database_read")) <= HUNG_SECONDS


def of_database(error: BayesmilterError) -> Problem:
    remedy = _DATABASE_REMEDY if isinstance(error, StoreError) else _DOCTOR
    return Problem(f"The database cannot be used: {error}.", remedy)


def of_node(metrics: Metrics) -> list[Problem]:
    found = []
    for fault in metrics.faults():
        remedy = _DATABASE_REMEDY if "database" in fault else "Read the log, then restart."
        found.append(Problem(f"{fault.capitalize()}.", remedy))
    for name, sentence in _INCIDENTS.items():
        if count := int(metrics.total(name)):
            what = f"Since this server started, {sentence.format(plural(count, 'message'))}."
            found.append(Problem(what, "The server's log has the causes.", grave=False))
    return found


def of_site(site: Site, status: Status) -> list[Problem]:
    found = _of_feedback(site, status)
    try:
        # A quiet site would not notice that it cannot write until mail comes.
        with site.database.write() as tx:
            history.try_writing(tx)
    except StoreError as error:
        found.insert(0, Problem(f"The database refuses writes: {error}.", _DATABASE_REMEDY))
    with site.database.read() as tx:
        failed = history_index.count(tx, Wanted(reason="failure", since=time.time() - DAY))
    if failed:
        what = f"{plural(failed, 'message')} could not be scanned in the last 24 hours."
        found.append(Problem(what, _DOCTOR, False, "/history?reason=failure&since=24h"))
    if overdue := _overdue_for_a_digest(site):
        what = f"Digests are not getting out: {plural(overdue, 'held message')} went unlisted."
        found.append(Problem(what, "Run `bayesmilter junk digest` to see why."))
    if not status.ready:
        remedy = "Run `bayesmilter train --ham PATH --spam PATH`."
        found.append(Problem(status.warnings[0], remedy, grave=False))
    if status.held_reports:
        what = f"Waiting for your approval: {plural(status.held_reports, 'report')}."
        remedy = "Nothing is learned from a report until you approve it."
        found.append(Problem(what, remedy, False, "/training?waiting=yes"))
    return found


def _overdue_for_a_digest(site: Site) -> int:
    if not site.settings.digest:
        return 0
    due = time.time() - (site.settings.digest.every_hours + 1) * 3600
    with site.database.read() as tx:
        return held.count_undigested(tx, due - 2 * DAY, due)


def _of_feedback(site: Site, status: Status) -> list[Problem]:
    causes = list(status.stalls)
    for server in {table.address: table for table in site.settings.imap}.values():
        accounts = [account for account in status.accounts if account.server == server.address]
        latest = max([account.last_good or 0 for account in accounts], default=0)
        silent = time.time() - latest > max(SILENT_SECONDS, 3 * server.poll_seconds)
        if silent and accounts and not any(account.stalled for account in accounts):
            causes.append(f"the last pass over {server.address} was {ago(latest)}")
    if site.settings.learning.spool and (fault := _spool_fault(site.settings.learning.spool)):
        causes.append(fault)
    page = "#feedback" if status.accounts else ""
    return [Problem(f"Learning has stalled: {cause}.", _DOCTOR, page=page) for cause in causes]


def _spool_fault(spool: Path) -> str:
    try:
        names = [name for name in os.listdir(spool) if name.startswith(("ham.", "spam."))]
    except OSError as error:
        return f"{spool} cannot be read: {cause_of(error)}"
    if not os.access(spool, os.W_OK):
        return f"{spool} cannot be written to"
    for name in names[:100]:
        try:
            pushed = (spool / name).stat().st_mtime
        except FileNotFoundError:
            continue
        if time.time() - pushed > SILENT_SECONDS:
            return f"a report that was put in {spool} {ago(pushed)} is still there"
    return ""
