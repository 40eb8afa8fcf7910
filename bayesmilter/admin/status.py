"""Is it working? The answer that `status`, the console and the metrics share."""

import time
from collections import Counter
from dataclasses import dataclass

from bayesmilter.admin.site import Site
from bayesmilter.config import Settings
from bayesmilter.mail.printable import duration
from bayesmilter.store import Transaction, accounts, held, history, model, reports, tokens
from bayesmilter.store.reports import Selection
from bayesmilter.types import DAY, USER_SOURCES

RECENT_DAYS = 14
STALLED_SECONDS = 1800


@dataclass(frozen=True, slots=True)
class AccountStatus:
    user: str
    server: str
    last_good: float | None
    last_report: float | None
    error: str
    stalled: bool


@dataclass(frozen=True, slots=True)
class Status:
    """`verdicts` and `reported` (by label) count the last RECENT_DAYS."""

    ready: bool
    ham: int
    spam: int
    rule: str
    last_learned: float | None
    verdicts: dict[str, int]
    reported: dict[str, int]
    held_reports: int
    held_messages: int
    accounts: list[AccountStatus]
    stalled: bool
    stalls: list[str]
    warnings: list[str]


def current(site: Site) -> Status:
    with site.database.read() as tx:
        return gather(tx, site.settings)


def token_count(site: Site) -> int:
    with site.database.read() as tx:
        return tokens.count(tx)


def gather(tx: Transaction, settings: Settings) -> Status:
    now, state = time.time(), model.read(tx, settings.classifier)
    since, taught = now - RECENT_DAYS * DAY, state.model.taught
    verdicts: Counter[str] = Counter()
    for hourly in history.tallied(tx, since):
        verdicts[hourly.verdict] += hourly.messages
    reported = {"ham": 0, "spam": 0}
    for tally in reports.tally(tx, Selection(sources=USER_SOURCES, since=since)):
        reported[tally.label] += tally.reports
    watched = _accounts(tx, settings, now)
    held_reports = reports.count(tx, Selection(waiting=True))

    stalls = []
    unread = {table.address for table in settings.imap} - {account.server for account in watched}
    for server in sorted(unread):
        stalls.append(
            f"no IMAP account has been read yet on {server}; run `serve` or `feedback sync`"
        )
    if behind := sum(account.stalled for account in watched):
        stalls.append(f"{behind} of {len(watched)} accounts are not being read")
    if verdicts and 0 < state.changed_at < since:
        stalls.append(
            f"mail arrives, but nothing was learned for {duration(now - state.changed_at)}"
        )
    warnings = [f"Learning has stalled: {cause}." for cause in stalls]
    if not state.model.ready:
        lacking = settings.classifier.missing(taught)
        missing = " and ".join(f"{count} more {label}" for label, count in lacking.items())
        warnings.insert(0, f"Nothing is junked until {missing} have been taught.")
    if held_reports:
        warnings.append(f"{held_reports} reports wait for the admin's approval.")
    return Status(
        ready=state.model.ready,
        ham=taught["ham"],
        spam=taught["spam"],
        rule=settings.classifier.rule,
        last_learned=state.changed_at or None,
        verdicts=dict(verdicts),
        reported=reported,
        held_reports=held_reports,
        held_messages=held.count(tx),
        accounts=watched,
        stalled=bool(stalls),
        stalls=stalls,
        warnings=warnings,
    )


def _accounts(tx: Transaction, settings: Settings, now: float) -> list[AccountStatus]:
    patience = {
        table.address: max(STALLED_SECONDS, 3 * table.poll_seconds) for table in settings.imap
    }
    if settings.learning.spool:
        patience[accounts.PUSH_SERVER] = STALLED_SECONDS
    last_report: dict[str, float] = {}
    for tally in reports.tally(tx, Selection(sources=USER_SOURCES)):
        last_report[tally.reporter] = max(tally.latest, last_report.get(tally.reporter, 0))
    return [
        AccountStatus(
            owner,
            server,
            last_good or None,
            last_report.get(owner),
            error,
            stalled=bool(error) or now - last_good > patience[server],
        )
        for owner, server, last_good, error in accounts.health(tx)
        if server in patience
    ]
