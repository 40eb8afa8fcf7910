"""Watching IMAP accounts in Dovecot: an idle pass, a very large folder, and 2,000 accounts."""

import os
import random
import re
import shutil
import time
from contextlib import closing
from statistics import median
from types import SimpleNamespace
from unittest import mock

from bayesmilter.imap.watcher import sync_all
from bayesmilter.store import accounts, reports
from bayesmilter.store.reports import Selection
from benchmarks.measuring import cpu_seconds, machine, table
from tests.lab import dovecot as dovecot_lab
from tests.lab.basics import eventually, open_folder
from tests.lab.mail import deliver, ham, spam, train
from tests.lab.person import Person
from tests.lab.postfix import postfix
from tests.lab.site import Site

ACCOUNTS, ACTIVE, MOVES, SECONDS = 2000, 200, 40, 120


def fill(server, count):
    user = server.new_user()
    server.doveadm("mailbox", "status", "-u", user, "messages", "INBOX")
    folder = server.maildir(user) / "cur"
    for number in range(count):
        file = folder / f"{number}.lab:2,S"
        if number % 50_000:
            os.link(folder / f"{number - number % 50_000}.lab:2,S", file)
        else:
            file.write_bytes(ham())
            shutil.chown(file, "nobody")
    return user


def idle_pass(server, users):
    log = server.folder / "dovecot.log"
    with open_folder() as folder, closing(Site(folder, imap=[server.table(*users)])) as site:

        def once():
            started = time.monotonic()
            assert not any(outcome for _, outcome in sync_all(site.database, site.settings))
            return time.monotonic() - started

        once()
        time.sleep(2)
        logged = len(log.read_text())
        seconds = median(once() for _ in range(5))
        time.sleep(1)
        fetched = re.findall(r"hdr_count=(\d+) .*body_count=(\d+)", log.read_text()[logged:])
        assert len(fetched) == 5 * len(users)
        site.run("train", "--imap", "--limit", 10)
    return f"{seconds * 1000:.0f}", sum(int(count) for pair in fetched for count in pair)


def are_all_read(site):
    time.sleep(1)
    with site.database.read() as tx:
        return sum(bool(account.last_good) for account in accounts.health(tx)) == ACCOUNTS


def delays(site, moved):
    """From each move to its report."""
    with site.database.read() as tx:
        votes = reports.find(tx, Selection(sources=["imap"]))
    return [vote.at - moved[vote.reporter] for vote in votes]


def large_site(server, mta):
    """The active users get a message each, and then some of them move an older one to Junk."""
    users = [server.new_user() for _ in range(ACCOUNTS)]
    active = random.Random(0).sample(users, ACTIVE)
    wiring, port = mta.settings("milter")
    with open_folder() as folder, closing(train(Site(folder))) as site:
        for user in active[:MOVES]:
            with Person(server, site, user).client as client:
                client.append("INBOX", spam())
        began = time.monotonic()
        site.set(imap=[server.table(*users)], **wiring).start()
        eventually(lambda: are_all_read(site), 900)
        first = time.monotonic() - began
        for user in active:
            deliver(port, ham(), user)
        dovecot = SimpleNamespace(pid=int((server.folder / "run/master.pid").read_text()))
        began, ours, theirs = time.monotonic(), cpu_seconds(site.process), cpu_seconds(dovecot)
        moved = {}
        for user in active[:MOVES]:
            time.sleep(SECONDS / MOVES)
            person = Person(server, site, user)
            person.move("INBOX", "Junk")
            moved[user] = time.time()
            person.client.logout()
        elapsed = time.monotonic() - began
        ours, theirs = cpu_seconds(site.process) - ours, cpu_seconds(dovecot) - theirs
        eventually(lambda: len(delays(site, moved)) == MOVES, 900)
        waits = delays(site, moved)
    return [
        f"{first:.0f}",
        f"{median(waits):.0f} / {max(waits):.0f}",
        f"{ours / elapsed:.1%}",
        f"{theirs / elapsed:.1%}",
    ]


def main():
    print(machine())
    with (
        mock.patch.object(dovecot_lab, "USERS", 2 * ACCOUNTS),
        open_folder() as folder,
        dovecot_lab.dovecot(folder) as server,
        open_folder() as queue,
        postfix(queue) as mta,
    ):
        rows = (
            [count, f"{size:,}", *idle_pass(server, [fill(server, size) for _ in range(count)])]
            for count, size in ((1, 10), (1, 160_000), (200, 10))
        )
        table(["Accounts", "Messages in each", "Idle pass, ms", "Headers and bodies fetched"], rows)
        print(f"\n{ACCOUNTS} accounts, of which {ACTIVE} have just had mail; {MOVES} moves.")
        heads = ["First passes, s", "Move to lesson, median / longest, s"]
        table([*heads, "Our share of a core", "Dovecot's"], [large_site(server, mta)])


if __name__ == "__main__":
    main()
