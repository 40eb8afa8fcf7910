"""What each command costs, on a site and on one ten times its size.

Usage: python -m benchmarks.commands [MESSAGES IN THE SMALLER]
"""

import math
import random
import shutil
import subprocess
import sys
from contextlib import closing
from statistics import median

from benchmarks import mail
from benchmarks.measuring import machine, table
from tests.lab.basics import free_port, open_folder
from tests.lab.dovecot import dovecot
from tests.lab.mail import corpus, hold, spam, train
from tests.lab.postfix import postfix
from tests.lab.site import COMMAND, Site

NEW_WORDS = 5
MESSAGES_A_DIGEST = 50
MESSAGES_AN_ACCOUNT = 1000


def cost(site, *arguments, stdin=subprocess.DEVNULL):
    """The command's CPU-seconds and peak MiB."""
    command = [*COMMAND, "--config", site.file, *map(str, arguments)]
    # Linux starts a child's peak at its parent's size, so a small program stands between.
    timed = ["/usr/bin/time", "--format", "%U %S %M", "--output", site.folder / "cost", *command]
    with (site.folder / "said").open("wb") as said:
        subprocess.run(timed, stdin=stdin, stdout=said, check=True)
    user, system, peak = map(float, (site.folder / "cost").read_text().split())
    return user + system, peak / 1024


def growing(count):
    """Copies of the corpus, each with some words of its own, so that the model goes on growing."""
    chance = random.Random(0)
    for label, content in mail.copies(corpus(), count):
        head, gap, body = content.partition(b"\r\n\r\n")
        words = b" ".join(b"w%x" % chance.getrandbits(32) for _ in range(NEW_WORDS))
        yield label, b"%b%b%b\r\n%b" % (head, gap, words, body)


def write_mailboxes(folder, count):
    with (folder / "ham").open("wb") as ham, (folder / "spam").open("wb") as junk:
        for label, content in growing(count):
            copy = b"From a Mon Apr 1 10:00 2030\n%b\n" % content.replace(b"\nFrom ", b"\n>From ")
            (ham if label == "ham" else junk).write(copy)
    return "--ham", folder / "ham", "--spam", folder / "spam"


def costs_at(count, folder, mta):
    site, empty = (Site(folder / f"{name}{count}") for name in ("site", "empty"))
    mailboxes, backup = write_mailboxes(site.folder, count), site.folder / "backup"
    found = {
        "`train`": cost(site, "train", *mailboxes),
        "`evaluate`": cost(site, "evaluate", *mailboxes),
        "`train --imap`": cost_of_imap(Site(folder / f"imap{count}"), count),
        "`filter`, with no server": cost_of_filter(site),
        "`db backup`": cost(site, "db", "backup", backup),
        "`db restore`": cost(empty, "db", "restore", backup),
        "`db rebuild`": cost(site, "db", "rebuild"),
        "`undo` of one message": cost(site, "undo", taught_file(site)),
        "`undo` of a domain's mail": cost(site, "undo", "--sender", "hotmail.com"),
    }
    empty.set(
        users={"delimiters": ""},
        junk={"release_to": f"127.0.0.1:{mta.ports['release']}"},
        web={"listen": f"127.0.0.1:{free_port()}"},
        digest={"sender": "postmaster@example.test", "url": "https://junk.example.test"},
    )
    for number in range(count // MESSAGES_A_DIGEST):
        hold(empty, spam(), f"sink+{number}@example.test")
    found["`junk digest`"] = cost(empty, "junk", "digest")
    assert f" {count // MESSAGES_A_DIGEST} digests" in (empty.folder / "said").read_text()
    return found


def cost_of_imap(site, count):
    """From accounts that each hold 1,000 messages."""
    with open_folder() as folder, dovecot(folder) as server:
        users = [server.new_user() for _ in range(math.ceil(count / MESSAGES_AN_ACCOUNT))]
        for user in users:
            with server.login(user) as client:
                for name in ("INBOX", "Junk"):
                    client.select_folder(name)
        for number, (label, content) in enumerate(growing(count)):
            maildir = server.maildir(users[number // MESSAGES_AN_ACCOUNT])
            file = maildir / (".Junk" if label == "spam" else "") / "cur" / f"{number}.lab:2,S"
            file.write_bytes(content)
            shutil.chown(file, "nobody")
        found = cost(site.set(imap=[server.table(*users)]), "train", "--imap")
    status = site.json("status")
    assert status["ham"] + status["spam"] > 0.95 * count, status
    return found


def cost_of_filter(site):
    with mail.recent()[0][1].open("rb") as file:
        return cost(site, "filter", stdin=file)


def taught_file(site):
    (file := site.folder / "one.eml").write_bytes(spam())
    site.run("train", "--spam", file)
    return file


def single_calls(folder):
    _, path = mail.recent()[0]

    def calls(site):
        return cost(site, "classify", path)[0], cost_of_filter(site)[0]

    with closing(train(Site(folder / "calls"))) as site:
        site.set(milter={"listen": f"127.0.0.1:{free_port()}"})
        alone = [calls(site) for _ in range(5)]
        site.start()
        served = [calls(site) for _ in range(5)]
    return [
        [name, *(f"{median(call[place] for call in runs):.2f}" for runs in (served, alone))]
        for place, name in enumerate(("`classify`", "`filter`"))
    ]


def main(smaller=10_000):
    print(machine())
    counts = int(smaller), 10 * int(smaller)
    with open_folder() as folder, open_folder() as spool, postfix(spool, logging=False) as mta:
        table(["One message, CPU-seconds", "A server runs", "None runs"], single_calls(folder))
        small, large = (costs_at(count, folder, mta) for count in counts)
    heads = [f"{count:,}: {what}" for count in counts for what in ("CPU-seconds", "peak MiB")]
    table(
        ["Command", *heads],
        [
            [
                name,
                *(cell for s, m in (small[name], large[name]) for cell in (f"{s:.1f}", f"{m:.0f}")),
            ]
            for name in small
        ],
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
