"""bayesmilter beside rspamd: messages per CPU-second, latency, learning and memory."""

import sys
import time
from contextlib import ExitStack, closing, suppress
from statistics import median

import dkim

from bayesmilter.wire import with_crlf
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

ROUNDS = 3


def measure(send, port, messages, processes, clients):
    before = cpu_seconds(*processes)
    seconds, answers = drive(send, port, messages, clients)
    time.sleep(0.7)  # The history is written behind the mail.
    used = cpu_seconds(*processes) - before
    return len(messages) / used if processes else 0, seconds, answers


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
        runs = {(name, clients): [] for name in cases for clients in (1, 50)}
        for _ in range(ROUNDS):
            for name, clients in runs:
                runs[name, clients].append(measure(*cases[name], clients))
                mta.drain()
                print(f"{name}, {clients}: {runs[name, clients][-1][0]:.0f}", file=sys.stderr)
        sizes = memory(*ours), memory(*peer.processes)

    def rate(name, clients):
        return median(run[0] for run in runs[name, clients])

    def cells(name, clients):
        ratio = rate(name, clients) / rate("rspamd, milter", clients)
        latencies = [each for run in runs[name, clients] for each in run[1]]
        return f"{rate(name, clients):.0f} ({ratio:.2f} x)" if ratio else "", percentiles(latencies)

    def answered(name, sign):
        return sum(sign in answer for answer in runs[name, 1][0][2])

    print(f"{machine()}. The median of {ROUNDS} rounds; latency is the median / 99th percentile.")
    heads = ["", "Per CPU-second, 1 client", "ms", "Per CPU-second, 50 clients", "ms"]
    table(heads, [[name, *cells(name, 1), *cells(name, 50)] for name in cases])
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
