"""Accuracy and fidelity on real mail: the SpamAssassin public corpus."""

import re
import shutil
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from bayesmilter.learning import learn, read_stored
from bayesmilter.screening import assess_stored
from bayesmilter.store import history
from tests.lab import attacks
from tests.lab.basics import run
from tests.lab.mail import as_sent, corpus, deliver, folder_named_by, report


@pytest.fixture
def site(new_site, corpus_file):
    site = new_site()
    shutil.copy(corpus_file, site.folder)
    return site


def held_out(label):
    return [as_sent(path) for its, path in corpus()[3000:] if its == label]


def junked(site, messages):
    found = assess_stored(site.database, site.settings, enumerate(messages))
    return np.array([each.decision.verdict == "spam" for _, each in found])


def test_trained_on_half_it_classifies_the_rest(site):
    labels, paths = zip(*corpus()[3000:], strict=True)
    lines, spam = site.lines("classify", *paths), np.array(labels) == "spam"
    flagged = np.array([line["verdict"] == "spam" for line in lines])
    assert 100 * (1 - roc_auc_score(spam, [line["log_odds"] for line in lines])) <= 0.05
    assert (flagged & ~spam).sum() <= 3
    assert (spam & ~flagged).sum() <= 120


@pytest.mark.parametrize(
    ("order", "feedback", "roca", "most_junked", "most_missed"),
    [
        ("shuffled", "full", 0.026, 2, 150),
        ("by-date", "full", 0.047, 3, 160),
        ("shuffled", "errors", 0.1, 4, 200),
    ],
)
def test_replays_meet_their_targets(new_site, order, feedback, roca, most_junked, most_missed):
    index = folder_named_by("SPAM_CORPUS") / f"{order}.index"
    found = new_site().json("evaluate", index, "--feedback", feedback)
    assert found["roca"] <= roca
    assert found["junked"] <= most_junked
    assert found["missed"] <= most_missed


def test_after_one_report_a_missed_spam_is_junked_from_another_sender(site):
    spam = held_out("spam")
    missed = [
        content for content, caught in zip(spam, junked(site, spam), strict=True) if not caught
    ]
    twins_caught = []
    for number, content in enumerate(missed):
        learn(site.database, site.settings, [report(content, "spam", "imap", f"user{number}")])
        twins_caught += list(junked(site, [attacks.from_another_sender(content)]))
    assert np.mean(twins_caught) >= 0.97


@pytest.mark.parametrize("hidden", [False, True])
def test_padding_with_good_text_gains_a_spammer_little(site, hidden):
    plain, padded = attacks.padded(held_out("spam"), held_out("ham"), hidden)
    assert junked(site, plain).mean() - junked(site, padded).mean() <= 0.10


@pytest.mark.parametrize("a_day", [500, 40])
def test_one_user_who_reports_500_good_messages_spoils_nothing(site, monkeypatch, a_day):
    good, began = held_out("ham"), time.time()
    for day, start in enumerate(range(0, 500, a_day)):
        monkeypatch.setattr(time, "time", lambda day=day: began + day * 86400)
        batch = [report(content, "spam", "imap", "vandal") for content in good[start:500][:a_day]]
        learn(site.database, site.settings, batch)
    assert junked(site, good[500:]).mean() < 0.002


def test_every_message_goes_through_the_proxy_unchanged(serve, postfix):
    port, sent = serve(), [as_sent(path) for _, path in corpus()]
    with ThreadPoolExecutor(4) as pool:
        replies = list(pool.map(lambda content: deliver(port, content, "kept@example.test"), sent))
    queue_ids = [reply.split()[-1] for reply in replies]
    assert len(set(queue_ids)) == len(sent) == 6046
    try:
        for content, queue_id in zip(sent, queue_ids, strict=True):
            queued = postfix.held_message(queue_id)
            assert queued.count(b"\nX-Bayesmilter: verdict=") == 1
            assert _without_edits(queued.split(b"\nX-Bayesmilter: ")[1].split(b"\n", 1)[1]) == (
                _without_edits(content.replace(b"\r\n", b"\n").replace(b"\r", b" "))
            )
    finally:
        run("postsuper", "-c", postfix.etc, "-d", "ALL", "hold")


def _without_edits(content):
    """Less the fields that we replace, and those that Postfix drops."""
    head, gap, body = content.partition(b"\n\n")
    names = rb"X-Spam-(?:Score|Flag|Status|Level)|Return-Path|Content-Length|(?:Resent-)?Bcc"
    return re.sub(rb"(?i)\n(?:%b):.*(?:\n[ \t].*)*" % names, b"", b"\n" + head) + gap + body


def test_every_set_up_gives_the_verdicts_and_scores_of_classify(
    serve, site, postfix, dovecot, user
):
    paths = [path for _, path in corpus()[3000:3500]]
    expected = {
        line["path"]: (line["verdict"], line["log_odds"]) for line in site.lines("classify", *paths)
    }
    for setup in ("front", "proxy-filter", "content-filter", "milter"):
        site.tables = {name: site.tables[name] for name in ("hostname", "database", "dns")}
        port, recipient = serve(setup), user if setup == "milter" else "sink@example.test"
        for number, path in enumerate(paths):
            deliver(port, as_sent(path), recipient, sender=f"{number}@{setup}.test")
        postfix.drain()
        site.stop()
        with site.database.read() as tx:
            scans = history.search(tx, f"@{setup}.test", "", "", 1000)
        found = {str(paths[int(s.sender.split("@")[0])]): (s.verdict, s.log_odds) for s in scans}
        assert {path: pair for path, pair in found.items() if pair != expected[path]} == {}, setup
        assert len(found) == 500

    stored = [file.read_bytes() for box in ("INBOX", "Junk") for file in dovecot.files(user, box)]
    assert sorted(map(_fingerprint, stored)) == sorted(
        _fingerprint(as_sent(path)) for path in paths
    )


def _fingerprint(content):
    reading = read_stored(content, b"")
    return reading.summary.identity, reading.features.lines
