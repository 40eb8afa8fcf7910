"""What wrong reports cost everybody else, on the SpamAssassin public corpus."""

import shutil
import time

import numpy as np
import pytest

from bayesmilter.learning import learn
from bayesmilter.screening import assess_stored
from tests.lab.mail import as_sent, corpus, report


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


@pytest.mark.parametrize("a_day", [500, 40])
def test_one_user_who_reports_500_good_messages_spoils_nothing(site, monkeypatch, a_day):
    good, began = held_out("ham"), time.time()
    for day, start in enumerate(range(0, 500, a_day)):
        monkeypatch.setattr(time, "time", lambda day=day: began + day * 86400)
        batch = [report(content, "spam", "imap", "vandal") for content in good[start:500][:a_day]]
        learn(site.database, site.settings, batch)
    assert junked(site, good[500:]).mean() < 0.002
