"""bayesmilter beside bogofilter on the corpus, in several orders, and under a spammer's tricks."""

import math
import random
import tempfile
from contextlib import closing
from pathlib import Path
from typing import get_args

import numpy as np

from bayesmilter.config import Settings
from bayesmilter.evaluation.figures import measure
from bayesmilter.evaluation.replay import Feedback, Result, replay
from bayesmilter.evaluation.samples import Sample
from bayesmilter.learning import learn, read_stored
from bayesmilter.screening import assess_stored
from bayesmilter.types import Rule
from benchmarks.measuring import table
from tests.lab import attacks
from tests.lab.basics import run
from tests.lab.mail import as_sent, corpus, report, train_on
from tests.lab.site import Site

OTHER_ORDERS = 8
WRAPPED = 200
FULL, ERRORS = Feedback(), Feedback("errors", 500)


def sample(label, path):
    reading = read_stored(path.read_bytes(), b"")
    return Sample(str(path), label, reading.features, reading.summary)


def figures(results, feedback):
    return measure(list(results), feedback.bootstrap or 1000, 1000, 0.001)


def ours(samples, feedback, rule="weighted"):
    return figures(replay(samples, Settings.alone(classifier={"rule": rule}), feedback), feedback)


def bogofilter(samples, feedback):
    """Its own threshold, 0.99, is put where ours is. It has no self-training."""
    with tempfile.TemporaryDirectory() as folder:
        run("bogoutil", "-l", f"{folder}/wordlist.db", input=b"")
        command, results = ["bogofilter", "-C", "-d", folder, "-e"], []
        for number, each in enumerate(samples):
            chance = float(run(*command, "-TT", "-I", each.name)) if number >= 500 else 0
            verdict = "spam" if chance > 0.99 else "ham"
            results.append(Result(each, math.log(1000) + chance - 0.99, verdict))
            if feedback.mode == "full" or number < feedback.bootstrap or verdict != each.label:
                run(*command, "-s" if each.label == "spam" else "-n", "-I", each.name)
    return figures(results, feedback)


def brief(found):
    return f"{found.roca:.3f}, {found.junked}, {found.missed}"


def spread(runs):
    roca, junked, missed = np.array([(f.roca, f.junked, f.missed) for f in runs]).T
    return [
        f"{roca.mean():.3f} ({roca.min():.3f} to {roca.max():.3f})",
        f"{junked.mean():.1f} ({junked.min():.0f} to {junked.max():.0f})",
        f"{missed.mean():.0f} ({missed.min():.0f} to {missed.max():.0f})",
    ]


def tricks():
    with tempfile.TemporaryDirectory() as folder, closing(Site(Path(folder))) as site:
        train_on(site, corpus()[:3000])
        ham, spam = (
            [as_sent(p) for its, p in corpus()[3000:] if its == label] for label in ("ham", "spam")
        )

        def caught(messages):
            found = assess_stored(site.database, site.settings, enumerate(messages))
            return np.array([each.decision.verdict == "spam" for _, each in found])

        print(f"\nTrained on 3,000: {caught(ham).sum()} of {len(ham)} good messages junked,")
        print(f"and {(~caught(spam)).sum()} of {len(spam)} spam missed.")
        table(
            ["Wrapper", f"Of {WRAPPED} spam, the share that passes"],
            (
                [name, f"{1 - caught(attacks.wrapped(name, spam[:WRAPPED], ham)).mean():.1%}"]
                for name in attacks.WRAPPERS
            ),
        )
        twins = []
        for number in (~caught(spam)).nonzero()[0]:
            learn(
                site.database, site.settings, [report(spam[number], "spam", "imap", f"u{number}")]
            )
            twins += list(caught([attacks.from_another_sender(spam[number])]))
        print(f"After one report, {sum(twins)} of {len(twins)} are junked from another sender.")


def main():
    shuffled = [sample(*each) for each in corpus()]
    named = {each.name: each for each in shuffled}
    by_date = [named[str(path)] for _, path in corpus("by-date")]
    runs = {
        "shuffled, full": (shuffled, FULL),
        "by-date, full": (by_date, FULL),
        "shuffled, errors": (shuffled, ERRORS),
        # Its first 500 messages hold only three good ones.
        "by-date, errors": (by_date, Feedback("errors", 1000)),
    }
    print("Each cell: 1-ROCA%, good mail junked, spam missed.")
    heads = ["Run", "bayesmilter", "bogofilter"]
    table(heads, ([name, brief(ours(*run)), brief(bogofilter(*run))] for name, run in runs.items()))
    others = [
        random.Random(seed).sample(shuffled, len(shuffled))
        for seed in range(100, 100 + OTHER_ORDERS)
    ]
    table(
        [f"{OTHER_ORDERS} other orders", "1-ROCA%", "Junked", "Missed"],
        ([f.mode, *spread([ours(order, f) for order in others])] for f in (FULL, ERRORS)),
    )
    by_rule = {rule: ours(shuffled, FULL, rule) for rule in get_args(Rule)}
    table(
        ["Rule", "shuffled, full", "Log loss"],
        [[r, brief(f), f"{f.log_loss:.4f}"] for r, f in by_rule.items()],
    )
    table(
        ["Odds of spam", "Messages", "Predicted", "Really spam"],
        [
            [b.odds, b.messages, f"{b.predicted:.2%}", f"{b.observed:.2%}"]
            for b in by_rule["weighted"].calibration
        ],
    )
    tricks()


if __name__ == "__main__":
    main()
