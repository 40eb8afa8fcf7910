"""What wrong reports cost other users, what the guards cost honest ones, and a very young model."""

import copy
import math
import random

import numpy as np

from bayesmilter.config import Settings
from bayesmilter.evaluation.memory import Memory
from bayesmilter.evaluation.replay import Feedback, replay
from bayesmilter.evaluation.samples import Sample
from bayesmilter.learning import read_stored
from bayesmilter.learning.order import interleave
from benchmarks.measuring import table
from tests.lab.mail import corpus

SETTINGS = Settings.alone()
THRESHOLD = math.log(SETTINGS.classifier.cost_ratio)
OTHER = {"ham": "spam", "spam": "ham"}


def trained(samples):
    memory = Memory(SETTINGS.classifier)
    for each in samples:
        memory.report(each, each.label, "train")
    return memory


def errors(memory, samples):
    found = [(each.label, memory.log_odds(each.features) > THRESHOLD) for each in samples]
    return found.count(("ham", True)), found.count(("spam", False))


def bursts(order):
    """By case: the errors without the guards, and with them."""
    clean, spare, tests = trained(order[:3000]), order[3000:4000], order[4000:]
    ham = [each for each in spare if each.label == "ham"]
    spam = [s for s in spare if s.label == "spam" and clean.log_odds(s.features) > THRESHOLD]
    spammy = sorted(ham, key=lambda each: -clean.log_odds(each.features))
    cases = {
        "Nothing": ([], "imap", 1),
        "One user moves 40 spams out of Junk": (spam[:40], "imap", 1),
        "One user junks 10 good messages": (ham[:10], "imap", 1),
        "50 good messages reach a trap": (ham[10:60], "trap", 1),
        "One user junks the 40 most spam-like good messages": (spammy[:40], "imap", 1),
        "Five users move 40 spams out of Junk": (spam[:40], "imap", 5),
        "Five users junk 50 good messages": (ham[:50], "imap", 5),
    }
    found = {}
    for name, (mail, source, users) in cases.items():
        found[name] = []
        for way in ("train", source):
            memory = copy.deepcopy(clean)
            for number, each in enumerate(mail):
                memory.report(each, OTHER[each.label], way, str(number % users))
            found[name] += errors(memory, tests)
    return found


def months(order, users, wronged=None):
    """Errors-only feedback, while one more user reports one in 50 of a kind wrongly."""
    memory, junked, missed = Memory(SETTINGS.classifier), 0, 0
    results = replay(order, SETTINGS, Feedback("errors", 500, users=users), memory)
    for number, result in enumerate(results):
        label = result.sample.label
        if number >= 500:
            junked += label == "ham" and result.verdict == "spam"
            missed += label == "spam" and result.verdict != "spam"
            if label == wronged and number % 50 == 0:
                memory.report(result.sample, OTHER[label], "imap", "vandal")
    return junked, missed, memory.waiting


def young(order, ham, spam):
    good, bad = ([each for each in order if each.label == label] for label in ("ham", "spam"))
    memory = trained(interleave(good[:ham], bad[:spam]))
    junked, missed = errors(memory, good[-2000:] + bad[-500:])
    return junked / 20, 100 - missed / 5


def mean_and_worst(runs):
    return [f"{np.mean(column):.3g} ({max(column):g})" for column in zip(*runs, strict=True)]


def main():
    samples = []
    for label, path in corpus():
        reading = read_stored(path.read_bytes(), b"")
        samples.append(Sample(str(path), label, reading.features, reading.summary))
    orders = [random.Random(seed).sample(samples, len(samples)) for seed in range(100, 108)]
    print("Each cell: the mean of eight orders, and the highest.")

    runs = [bursts(order) for order in orders]
    rows = []
    for name in runs[0]:
        rises = [(r[name][2] - r["Nothing"][2], r[name][3] / r["Nothing"][3] - 1) for r in runs]
        junked, missed = np.max(rises, axis=0)
        cells = mean_and_worst([run[name] for run in runs])
        rows.append([name, *cells, f"{junked:+.0f}, {missed:+.0%}"])
    heads = ["Junked, unguarded", "Missed, unguarded", "Junked", "Missed", "Worst rise"]
    table(["What happens", *heads], rows)

    cases = {
        "Ten honest users": (10, None),
        "One honest user": (1, None),
        "Ten, and one who junks good mail": (10, "ham"),
        "Ten, and one who rescues spam": (10, "spam"),
    }
    table(
        ["Who reports", "Junked", "Missed", "Reports that wait"],
        ([n, *mean_and_worst([months(order, *c) for order in orders])] for n, c in cases.items()),
    )
    sizes = (25, 150), (100, 20), (200, 20), (200, 200), (1000, 20)
    table(
        ["Ham", "Spam", "Good mail junked, %", "Spam caught, %"],
        ([*size, *mean_and_worst([young(order, *size) for order in orders])] for size in sizes),
    )


if __name__ == "__main__":
    main()
