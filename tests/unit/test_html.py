"""What is shown of a page. tests/system/test_html_in_chromium.py confirms the cases."""

import pytest

from bayesmilter.mail.html import Budget, render
from tests.lab.pages import EFFECTS, PAGES


@pytest.mark.parametrize("html", PAGES + EFFECTS, ids=lambda html: html[:70])
def test_only_what_is_shown_is_text(html):
    page = render(html, Budget())
    assert "marigold" in page.text.split()
    assert "quartzite" not in page.text
    assert not page.over_budget


def test_what_only_a_phone_shows_is_text_too():
    sheet = (
        ".phone{display:none} @media (max-width:600px){.phone{display:block} .desk{display:none}}"
    )
    page = render(f"<style>{sheet}</style><p class=phone>one<p class=desk>two", Budget())
    assert page.text.split() == ["one", "two"]


@pytest.mark.parametrize(
    "budget",
    [Budget(characters=2), Budget(tags=2), Budget(style_characters=2), Budget(selector_tests=2)],
)
def test_past_its_budget_all_of_a_page_counts_as_shown(budget):
    page = render("<style>p{display:none}</style><p>o<b>ne<p><a href=//a.test>two</a>", budget)
    assert page.text.split() == ["one", "two"]
    assert page.over_budget
    assert [anchor.target for anchor in page.anchors] == ["//a.test"]


@pytest.mark.parametrize("selectors", [".a," * 2000 + ".a", "a" * 10_000], ids=["many", "long"])
def test_selectors_are_paid_for_again_with_each_nested_rule(selectors):
    sheet = selectors + "{" + "color:red{}" * 2000 + "}"
    assert render(f"<style>{sheet}</style>seen", Budget()).over_budget


@pytest.mark.parametrize("level", ["<div>", "<svg><a href=//a.test>", "<table><tr><td><a href=x>"])
def test_the_deepest_page_is_read(level):
    assert render(level * 3000 + "seen", Budget()).text.strip() == "seen"
