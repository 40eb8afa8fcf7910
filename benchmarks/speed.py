"""bayesmilter beside rspamd: messages per CPU-second, latency, learning and memory."""

import sys
import time
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass, field
from itertools import product
from statistics import median

import dkim

from bayesmilter.mail.printable import plural
from bayesmilter.mail.raw import with_crlf
from benchmarks import rspamd
from benchmarks.clients import as_milter_events, as_smtp_data, by_milter, by_smtp, drive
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
from tests.lab.signing import Signer
from tests.lab.site import Site

ROUNDS = 5
TURNS = 6
"""In a round the cases take turns, with a part of the mail each, as the machine's speed drifts."""


@dataclass
class Run:
    """One case in one round."""

    cpu: float = 0
    latencies: list = field(default_factory=list)
    answers: list = field(default_factory=list)

    def take_turn(self, turn, clients, send, port, messages, processes):
        before = cpu_seconds(*processes)
        latencies, answers = drive(send, port, messages[turn::TURNS], clients)
        time.sleep(0.6)  # The history is written behind the mail.
        self.cpu += cpu_seconds(*processes) - before
        self.latencies += latencies
        self.answers += answers

    @property
    def rate(self):
        return len(self.answers) / self.cpu


def sign_all(dns, messages):
    signer, signed = Signer(dns), []
    for number, content in enumerate(messages):
        with suppress(dkim.DKIMException):
            signed.append(signer.sign(with_crlf(content), f"d{number % 50}.test"))
    return signed


def main():
    lessons, mail = corpus()[:3000], [as_sent(path) for _, path in corpus()[3000:]]
    dns = DnsServer()
    with ExitStack() as stack:
        peer = stack.enter_context(rspamd.rspamd(dns.address))
        mta = stack.enter_context(postfix(stack.enter_context(open_folder()), logging=False))
        site = stack.enter_context(closing(Site(stack.enter_context(open_folder()), dns.address)))

        before = cpu_seconds(*peer.processes)
        learned = sum(rspamd.learn(peer, label, as_sent(path)) for label, path in lessons)
        their_learning = len(lessons) / (cpu_seconds(*peer.processes) - before)
        before = children_cpu_seconds()
        train_on(site, lessons)
        our_learning = len(lessons) / (children_cpu_seconds() - before)

        site.set(**mta.settings("front")[0]).set(**mta.settings("milter")[0])
        ours = [site.set(web={"listen": f"127.0.0.1:{free_port()}"}).start().process]
        events, data = list(map(as_milter_events, mail)), list(map(as_smtp_data, mail))
        signed = list(map(as_milter_events, sign_all(dns, mail[:1000])))
        cases = {
            "rspamd, milter": (by_milter, peer.milter, events, peer.processes),
            "bayesmilter, milter": (by_milter, mta.milter, events, ours),
            "bayesmilter, milter, DKIM-signed": (by_milter, mta.milter, signed, ours),
            "bayesmilter, front proxy": (by_smtp, mta.proxy, data, ours),
            "Postfix with bayesmilter's milter": (by_smtp, mta.ports["milter"], data, ours),
            "Postfix alone": (by_smtp, mta.ports["plain"], data, []),
        }
        runs = {(name, clients): [] for clients in (1, 50) for name in cases}
        for number in range(ROUNDS):
            print(f"round {number + 1} of {ROUNDS}", file=sys.stderr)
            for rounds in runs.values():
                rounds.append(Run())
            for turn, (name, clients) in product(range(TURNS), runs):
                runs[name, clients][-1].take_turn(turn, clients, *cases[name])
                mta.drain()
        sizes = memory(*ours), memory(*peer.processes)

    def cells(name, clients):
        rounds, theirs = runs[name, clients], runs["rspamd, milter", clients]
        latency = percentiles([each for run in rounds for each in run.latencies])
        if not rounds[0].cpu:
            return "", "", latency
        ratios = [run.rate / other.rate for run, other in zip(rounds, theirs, strict=True)]
        spread = f"{median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f})"
        return f"{median(run.rate for run in rounds):.0f}", spread, latency

    def answered(name, sign):
        return sum(sign in answer for answer in runs[name, 1][0].answers)

    print(f"{machine()}. The median of {ROUNDS} rounds; latency is the median / 99th percentile.")
    for clients in (1, 50):
        heads = [plural(clients, "client"), "Per CPU-second", "Times rspamd", "ms"]
        table(heads, [[name, *cells(name, clients)] for name in cases])
    table(
        ["", "bayesmilter", "rspamd and redis", "Ratio"],
        [
            [what, f"{mine:.0f}", f"{theirs:.0f}", f"{mine / theirs:.2f}"]
            for what, mine, theirs in (
                ("Learned per CPU-second", our_learning, their_learning),
                ("Memory, MiB", *sizes),
            )
        ],
    )
    print(f"\nrspamd took {learned} of {len(lessons)} lessons. Of {len(mail)} messages:")
    print("rspamd flagged", answered("rspamd, milter", b"X-Spam"))
    print("bayesmilter flagged", answered("bayesmilter, milter", b"X-Spam-Flag"))
    passed = answered("bayesmilter, milter, DKIM-signed", b"dkim=pass")
    print(f"{passed} of {len(signed)} signatures passed")


if __name__ == "__main__":
    main()
