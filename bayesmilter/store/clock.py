"""A time that a wrong system clock cannot push ahead. Expiry goes by it.

It follows the system's clock, but no faster than CATCH_UP times the time that has really passed.
So after a long stop rows expire late, and after a jump of the clock they do not expire early.
"""

import time
from pathlib import Path

from sqlalchemy import ColumnElement, select, update

from bayesmilter.store.database import Transaction
from bayesmilter.store.schema import clock
from bayesmilter.types import DAY

CATCH_UP = 2
UNWITNESSED_SECONDS = 3600
"""What is taken to have passed when the last reading was on another host, or before a reboot."""
SKEW_SECONDS = 60


def trusted_now(tx: Transaction, accept_system_clock: bool = False) -> float:
    last = tx.execute(select(clock).with_for_update()).one()
    boot = Path("/proc/sys/kernel/random/boot_id").read_text().strip().replace("-", "")
    uptime = float(Path("/proc/uptime").read_text().split()[0])
    same_boot = last.boot == boot and last.uptime <= uptime
    passed = uptime - last.uptime if same_boot else UNWITNESSED_SECONDS
    now = time.time()
    trusted = now if accept_system_clock else min(now, last.trusted + CATCH_UP * passed + 1)
    # A clock that is set far back would otherwise seem to jump when it is mended.
    latest = trusted if accept_system_clock else max(trusted, last.trusted)
    tx.execute(update(clock).values(trusted=latest, boot=boot, uptime=uptime))
    return trusted


def setback(tx: Transaction, stamped: float) -> float:
    """How far the clock had gone back when it gave this time, or 0 if by less than a day."""
    behind: float = tx.execute(select(clock.c.trusted)).scalar_one() - stamped
    return behind if behind > DAY else 0


def lapsed(until: ColumnElement[float], seconds: float) -> ColumnElement[bool]:
    """A claim for `seconds` is over, or was made by a clock that has since been set back."""
    now = time.time()
    return ~until.between(now, now + seconds + SKEW_SECONDS)
