"""An idle pass over IMAP accounts: its time, and what Dovecot's log says that it fetched."""

import re
import shutil
import time
from contextlib import closing
from statistics import median

from bayesmilter.imap.watcher import sync_all
from benchmarks.measuring import machine, table
from tests.lab.basics import open_folder
from tests.lab.dovecot import dovecot
from tests.lab.mail import ham
from tests.lab.site import Site


def fill(server, count):
    user, content = server.new_user(), ham()
    server.doveadm("mailbox", "status", "-u", user, "messages", "INBOX")
    for number in range(count):
        (file := server.maildir(user) / "cur" / f"{number}.lab:2,S").write_bytes(content)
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
    return f"{seconds * 1000:.0f}", sum(int(count) for pair in fetched for count in pair)


def main():
    print(machine())
    with open_folder() as folder, dovecot(folder) as server:
        cases = ((1, 10), (1, 50_000), (20, 10), (200, 10))
        table(
            ["Accounts", "Messages in each", "Idle pass, ms", "Headers and bodies fetched"],
            (
                [
                    accounts,
                    f"{size:,}",
                    *idle_pass(server, [fill(server, size) for _ in range(accounts)]),
                ]
                for accounts, size in cases
            ),
        )


if __name__ == "__main__":
    main()
