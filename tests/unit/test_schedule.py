"""The order in which many accounts are read, on a clock of the test's own."""

from bayesmilter.config.learning import Imap
from bayesmilter.imap.accounts import Account
from bayesmilter.imap.schedule import Schedule, Turn

SERVER = Imap(user="ann", password="pw")


def longest_waits(accounts, active, seconds):
    """Of the active accounts and of the others, and the number of logins."""
    turns = [Turn(Account(SERVER, str(n)), str(n), read=0) for n in range(accounts)]
    schedule, waits, logins = Schedule(SERVER.logins_per_second), dict.fromkeys(turns, 0), 0
    for now in range(seconds):
        for turn in turns[:active]:
            turn.active = now
        for turn in schedule.choose(turns, now, 16):
            waits[turn] = max(waits[turn], turn.waited(now))
            turn.read = now
            logins += 1
    longest = [max(waits[turn], turn.waited(seconds)) for turn in turns]
    return max(longest[:active]), max(longest[active:]), logins


def test_a_small_site_is_read_at_every_poll():
    busy, quiet, _ = longest_waits(60, 10, 100)
    assert max(busy, quiet) < 2 * SERVER.poll_seconds


def test_a_large_site_keeps_to_the_rate_and_reads_active_accounts_first():
    busy, quiet, logins = longest_waits(2000, 200, 1100)
    assert busy < 60
    assert quiet < 1000
    assert logins <= 1100 * SERVER.logins_per_second
