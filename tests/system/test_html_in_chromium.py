"""Our reading of HTML against a browser's."""

import pytest

from tests.lab.mail import folder_named_by
from tests.lab.pages import PAGES
from tests.lab.shown_text import both_readings, browser_tab, pages_in, text_in_browser

# The measurement in the browser does not see these ways of hiding.
UNMEASURED = ("filter:", "clip:rect", "clip-path:", "scale(0)")


@pytest.fixture(scope="module")
def tab():
    with browser_tab() as tab:
        yield tab


def test_chromium_agrees_with_the_cases(tab):
    wrong = []
    for html in PAGES:
        words = text_in_browser(tab, html).split()
        measured = not any(way in html for way in UNMEASURED)
        if "marigold" not in words or (measured and "quartzite" in words):
            wrong.append(html)
    assert wrong == []


def test_recent_newsletters_read_as_in_chromium(tab):
    paths = sorted((folder_named_by("RECENT_CORPUS") / "newsletters").iterdir())[::15]
    readings = [both_readings(tab, html) for html in pages_in(paths)]
    shown = sum(len(theirs) for theirs, _ in readings)
    assert shown > 2000
    assert sum(len(theirs - ours) for theirs, ours in readings) <= 0.002 * shown
    assert sum(len(ours - theirs) for theirs, ours in readings) <= 0.01 * shown
