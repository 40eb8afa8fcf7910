"""What was scanned, and what became of it."""

import time
from typing import Any

from bayesmilter.admin.site import Site
from bayesmilter.admin.status import RECENT_DAYS
from bayesmilter.store import history
from bayesmilter.store.history import Scan, Tally
from bayesmilter.types import DAY


def named(site: Site, name: str) -> list[Scan]:
    """The scans with this scan id, queue id or Message-ID, newest first."""
    with site.database.read() as tx:
        return history.named(tx, name)


def search(site: Site, query: str, verdict: str, before: str, limit: int) -> list[Scan]:
    with site.database.read() as tx:
        return history.search(tx, query, verdict, before, limit)


def recent_tallies(site: Site) -> list[Tally]:
    with site.database.read() as tx:
        return history.tallied(tx, time.time() - RECENT_DAYS * DAY)


def shadow_comparison(site: Site) -> dict[str, Any] | None:
    if not site.settings.policy.shadow:
        return None
    since = time.time() - RECENT_DAYS * DAY
    with site.database.read() as tx:
        counts, differing = history.comparison(tx, since), history.disagreements(tx, since, 20)
    return {
        "agreed": counts[True, True] + counts[False, False],
        "only_bayesmilter": counts[True, False],
        "only_other": counts[False, True],
        "disagreements": [
            {"id": scan.id, "verdict": scan.verdict, "from": scan.author, "subject": scan.subject}
            for scan in differing
        ],
    }
