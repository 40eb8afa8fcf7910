"""bayesmilter beside rspamd under real Postfix: CPU for each message, training and memory.

Usage: python -m benchmarks.speed [ROUNDS]
"""

import sys
import time
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from statistics import mean, median

from benchmarks import mail, rspamd
from benchmarks.clients import as_smtp_data, as_spamd_request, by_smtp, by_spamd, drive
from benchmarks.kinds import Kinds
from benchmarks.measuring import (
    children_cpu_seconds,
    cpu_seconds,
    machine,
    memory,
    percentiles,
    table,
)
from tests.lab.basics import free_port, open_folder
from tests.lab.dns import DnsServer
from tests.lab.mail import as_sent, corpus, train_on
from tests.lab.postfix import postfix
from tests.lab.site import Site

TRAINED = 5000


@dataclass(eq=False)
class Case:
    send: Callable
    port: int
    messages: list
    clients: int
    processes: list
    rates: list = field(default_factory=list)
    latencies: list = field(default_factory=list)

    def take_turn(self, counts):
        """Always all the mail: that is more styles than we remember, so a repeat is no cheaper."""
        before = cpu_seconds(*self.processes)
        latencies = next(drive(self.send, self.port, self.messages, self.clients))
        time.sleep(0.6)  # The history is written behind the mail.
        if counts:
            self.rates.append(len(self.messages) / (cpu_seconds(*self.processes) - before))
            self.latencies += latencies


def measure_training(site, peer):
    """Both learn the same recent mail. Returns each one's messages per CPU-second."""
    lessons = list(mail.copies(mail.recent(), TRAINED))
    for number, (label, content) in enumerate(lessons):
        (site.folder / f"recent-{label}").mkdir(exist_ok=True)
        (site.folder / f"recent-{label}" / f"{number:06}").write_bytes(content)
    before = cpu_seconds(*peer.as_milter)
    taken = sum(rspamd.learn(peer, *lesson) for lesson in lessons)
    theirs = cpu_seconds(*peer.as_milter) - before
    before = children_cpu_seconds()
    site.run("train", "--ham", site.folder / "recent-ham", "--spam", site.folder / "recent-spam")
    print(f"rspamd took {taken} of {TRAINED} recent lessons.")
    return TRAINED / (children_cpu_seconds() - before), TRAINED / theirs


def pairs(site, our_mta, their_mta, peer, new, old):
    """Our case and rspamd's, by name."""
    ours = [site.process]
    recent, aged = ([as_smtp_data(m.content, m.sender) for m in each] for each in (new, old))
    requests = [as_spamd_request(m.content, m.sender) for m in new]
    found = {}
    for name, messages in (("recent mail", recent), ("mail of 2002", aged)):
        for clients in (1, 50):
            found[f"Milter, {name}, {clients} at once"] = (
                Case(by_smtp, our_mta.ports["milter"], messages, clients, ours),
                Case(by_smtp, their_mta.ports["milter"], messages, clients, peer.as_milter),
            )
    found["spamd protocol, recent mail, 1 at once"] = (
        Case(by_spamd, site.settings.spamd.listen[0].port, requests, 1, ours),
        Case(by_spamd, peer.spamd, requests, 1, peer.as_spamd),
    )
    for clients in (1, 50):
        found[f"Front proxy, recent mail, {clients} at once"] = (
            Case(by_smtp, our_mta.proxy, recent, clients, ours),
            found[f"Milter, recent mail, {clients} at once"][1],
        )
    return found


def run_rounds(cases, rounds, servers):
    """The cases take turns, because the machine's speed drifts."""
    for number in range(rounds + 1):
        print(f"round {number} of {rounds}", file=sys.stderr)
        for case in cases:
            # Round 0 fills both filters' caches of DNS answers.
            case.take_turn(counts=number > 0)
            for server in servers:
                server.drain()


def other_kinds(kinds, rounds, sides):
    """`sides` has the Postfix and the processes of each filter."""
    found = {}
    for number in range(rounds + 1):
        for name, sent in kinds.all().items():
            pair = found.setdefault(
                f"Milter, 8 at once: {name}",
                [Case(by_smtp, mta.ports["milter"], [], 8, processes) for mta, processes in sides],
            )
            for case, (mta, _) in zip(pair, sides, strict=True):
                case.messages = [as_smtp_data(m.content, m.sender) for m in sent]
                case.take_turn(counts=number > 0)
                mta.drain()
    return found


def cells(ours, theirs):
    ratios = [mine / other for mine, other in zip(ours.rates, theirs.rates, strict=True)]
    return [
        *[f"{median(case.rates):.0f}" for case in (ours, theirs)],
        f"{median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f})",
        *[percentiles(case.latencies) for case in (ours, theirs)],
    ]


def main(rounds=5):
    dns = DnsServer()
    new, old = mail.signed(dns, mail.recent()), mail.signed(dns, corpus()[3000:3600])
    with ExitStack() as stack:
        folders = [stack.enter_context(open_folder()) for _ in range(3)]
        our_mta, their_mta = [stack.enter_context(postfix(f, logging=False)) for f in folders[:2]]
        peer = stack.enter_context(rspamd.rspamd(dns.address, their_mta.milter))
        site = stack.enter_context(closing(Site(folders[2], dns.address)))
        train_on(site, corpus()[:3000])
        for label, path in corpus()[:3000]:
            rspamd.learn(peer, label, as_sent(path))
        training = measure_training(site, peer)

        site.set(**our_mta.settings("front")[0]).set(**our_mta.settings("milter")[0])
        site.set(**{name: {"listen": f"127.0.0.1:{free_port()}"} for name in ("web", "spamd")})
        compared = pairs(site.start(), our_mta, their_mta, peer, new, old)
        cases = list(dict.fromkeys(case for pair in compared.values() for case in pair))
        run_rounds(cases, int(rounds), (our_mta, their_mta))
        sizes = memory(site.process), memory(*peer.as_milter)
        sides = (our_mta, [site.process]), (their_mta, peer.as_milter)
        compared |= other_kinds(Kinds(dns), int(rounds), sides)

        theirs = Counter(name for sent in new for name in rspamd.symbols(peer, *sent))
        asked = [
            as_spamd_request(m.content, m.sender).replace(b"CHECK", b"HEADERS", 1) for m in new
        ]
        _, headers = drive(by_spamd, site.settings.spamd.listen[0].port, asked)
    print(f"{machine()}; rspamd {peer.version}. The median of {rounds} rounds.")
    heads = ["Case", "Per CPU-second", "rspamd's", "Ratio", "Latency, ms", "rspamd's"]
    table(heads, [[name, *cells(*pair)] for name, pair in compared.items()])
    table(
        ["", "bayesmilter", "rspamd and redis", "Ratio"],
        [
            [what, f"{mine:.0f}", f"{other:.0f}", f"{mine / other:.2f}"]
            for what, (mine, other) in (("Learned per CPU-second", training), ("MiB", sizes))
        ],
    )
    print(f"\nOf {len(new)} recent messages, of {mean(len(m.content) for m in new):.0f} bytes:")
    print("rspamd found", dict(theirs))
    passes = {c: sum(b"%b=pass " % c in h for h in headers) for c in (b"dkim", b"spf", b"dmarc")}
    print("bayesmilter found", passes)


if __name__ == "__main__":
    main(*sys.argv[1:])
