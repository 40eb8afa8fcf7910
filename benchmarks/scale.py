"""How bayesmilter grows: with the model, the message and the workers."""

import asyncio
import os
import shutil
import subprocess
import sys
import time
from contextlib import ExitStack, closing
from statistics import median

import numpy as np
import uvloop

from bayesmilter.learning import learn, read_stored
from bayesmilter.store import tokens
from benchmarks.clients import as_milter_events, as_smtp_data, by_milter, by_smtp, drive, timed
from benchmarks.measuring import cpu_seconds, family, machine, memory, percentiles, table
from tests.lab.basics import free_port, open_folder
from tests.lab.databases import PostgreSQL
from tests.lab.dns import DnsServer
from tests.lab.hostile import HOSTILE, attachment
from tests.lab.mail import as_sent, corpus, message, report, train_on
from tests.lab.postfix import postfix
from tests.lab.site import COMMAND, Site


class Bench:
    def __init__(self, stack):
        self.stack, self.folder = stack, stack.enter_context(open_folder())
        self.dns = DnsServer()
        self.trained = Site(self.folder / "trained")
        train_on(self.trained, corpus()[:3000])
        self.mail = [as_sent(path) for _, path in corpus()[3000:]]
        self.events = list(map(as_milter_events, self.mail))

    def site(self, **tables):
        port = free_port()
        site = Site(self.folder / str(port), self.dns.address)
        site.set(milter={"listen": f"127.0.0.1:{port}"}, **tables)
        shutil.copy(self.trained.folder / "site.db", site.folder)
        return self.stack.enter_context(closing(site)), port

    def cpu_each(self, site, port, events):
        before = cpu_seconds(site.process)
        drive(by_milter, port, events)
        return (cpu_seconds(site.process) - before) / len(events)


def large_model(bench):
    small, large, rows = bench.site(), bench.site(), []
    keys = np.random.default_rng(0).integers(2**63, size=5_000_000)
    with large[0].database.write() as tx:
        tokens.save(tx, np.column_stack([keys, np.ones((len(keys), 3), np.int64)]))
    for site, _ in (small, large):
        started = time.monotonic()
        site.start()
        rows.append([f"{site.json('status')['tokens']:,}", f"{time.monotonic() - started:.1f}"])
    rounds = [[bench.cpu_each(*each, bench.events) for each in (small, large)] for _ in range(3)]
    for row, (site, _), cost in zip(rows, (small, large), np.median(rounds, axis=0), strict=True):
        row += [f"{cost * 1e6:.0f}", f"{memory(site.process):.0f}"]
        site.stop()
    table(["Tokens", "Ready, s", "CPU per message, µs", "MiB"], rows)


def large_messages(bench):
    mta = bench.stack.enter_context(
        postfix(bench.stack.enter_context(open_folder()), logging=False)
    )
    site, port = bench.site(**mta.settings("front")[0])
    site.start()

    async def among(send, port, small, large):
        background = asyncio.create_task(timed(send, port, [large] * 10, 1))
        seconds = []
        while not background.done():
            seconds += next(await timed(send, port, small[len(seconds) % 2000 :][:20], 1))
        await background
        return percentiles(seconds)

    rows = []
    for name, send, its_port, prepare in (
        ("milter", by_milter, port, as_milter_events),
        ("front proxy", by_smtp, mta.proxy, as_smtp_data),
    ):
        small = list(map(prepare, bench.mail))
        rows.append(
            [name, uvloop.run(among(send, its_port, small, prepare(attachment(25_000_000))))]
        )
    table(["Small messages among 25 MB ones", "Median / 99th percentile, ms"], rows)

    words = " ".join(f"word{number}" for number in range(9)) + "\n"
    sizes = {
        size: as_milter_events(message(words * (size // len(words))))
        for size in (2_500_000, 25_000_000)
    }
    table(
        ["One message of text", "CPU, ms"],
        [
            [f"{size / 1e6:g} MB", f"{bench.cpu_each(site, port, [e] * 10) * 1000:.0f}"]
            for size, e in sizes.items()
        ],
    )
    site.stop()


def hostile_mail(bench):
    seconds = {}
    for name, make in HOSTILE.items():
        content, started = make(), time.process_time()
        read_stored(content, b"")
        seconds[name] = time.process_time() - started
    slowest = max(seconds, key=seconds.get)
    print(f"\nThe slowest hostile message: {slowest}, {seconds[slowest] * 1000:.0f} ms.")


def workers(bench):
    rows = []
    for count in sorted({1, 2, os.cpu_count()}):
        site, port = bench.site(workers=count)
        site.start()
        rates = []
        for _ in range(3):
            started = time.monotonic()
            drive(by_milter, port, bench.events, 50)
            rates.append(len(bench.events) / (time.monotonic() - started))
        used = [sum(member.cpu_times()[:2]) for member in family(site.process)][-count:]
        shares = " / ".join(f"{each / sum(used):.0%}" for each in used)
        rows.append([count, f"{median(rates):.0f}", shares, f"{memory(site.process):.0f}"])
        site.stop()
    table(["Workers", "Messages a second", "Share of the CPU", "MiB"], rows)


def database_cost(bench):
    server = bench.stack.enter_context(PostgreSQL(bench.stack.enter_context(open_folder())))
    bench.trained.run("db", "backup", bench.folder / "backup")
    site, port = bench.site(database={"url": server.new_database()})
    site.run("db", "restore", bench.folder / "backup")
    site.start()

    def cost(work):
        before = cpu_seconds(server.process)
        work()
        time.sleep(1)
        return cpu_seconds(server.process) - before

    idle = cost(lambda: time.sleep(29)) / 30
    tagged = cost(lambda: drive(by_milter, port, bench.events, 50)) / len(bench.events)
    site.stop()
    site.set(policy={"action": "divert"}).start()
    diverted = cost(lambda: drive(by_milter, port, bench.events, 50)) / len(bench.events)
    lessons = [
        report(content, label, "self")
        for (label, _), content in zip(corpus()[3000:], bench.mail, strict=True)
    ]
    learned = cost(
        lambda: [
            learn(site.database, site.settings, lessons[n : n + 10]) for n in range(0, 1000, 10)
        ]
    )
    table(
        ["PostgreSQL's CPU", "ms"],
        [
            [what, f"{seconds * 1000:.2f}"]
            for what, seconds in (
                ("An idle node, each second", idle),
                ("A message, with tagging", tagged),
                ("A message, with a third diverted", diverted),
                ("A message learned, in batches of 10", learned / 1000),
            )
        ],
    )


def start_up(_):
    def seconds():
        started = time.monotonic()
        subprocess.run([*COMMAND, "--help"], stdout=subprocess.DEVNULL, check=True)
        return time.monotonic() - started

    print(f"\n--help takes {median(seconds() for _ in range(9)):.2f} s.")


def main():
    print(machine())
    with ExitStack() as stack:
        bench = Bench(stack)
        for part in (
            start_up,
            hostile_mail,
            large_model,
            large_messages,
            workers,
            database_cost,
        ):
            if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
                part(bench)


if __name__ == "__main__":
    main()
