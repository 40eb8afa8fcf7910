"""Finds the styles that apply to each element, in the order of the CSS cascade.

The parser's own `computed_style` knows no `@media`, `font`, `background` or old attributes, and
costs several times as much.
"""

from collections import defaultdict
from functools import lru_cache
from operator import itemgetter

from turbohtml import Document, Element

from bayesmilter.mail.html import defaults
from bayesmilter.mail.html.budget import Budget
from bayesmilter.mail.html.declarations import Block, block_of, read_block
from bayesmilter.mail.html.look import revealing
from bayesmilter.mail.html.selectors import Specificity, weigh
from bayesmilter.mail.html.sheets import Holds, Rule, media, rules_in

Match = tuple[Specificity, Block, list[Element]]


def blocks_by_element(document: Document, size: int, budget: Budget) -> dict[Element, list[Block]]:
    """The weakest first. The tag's own style and the style attribute are not among them.

    `size` is what it costs to test one simple selector on the whole document.
    """
    found: dict[Element, list[Block]] = defaultdict(list)
    for element in document.select(defaults.HINTED):
        found[element].append(defaults.hints(element))
    for element in document.select(defaults.HIDDEN):
        found[element].append(defaults.HIDDEN_STYLE)
    if rules := _rules(document, budget):
        matches = _matches(rules, document, size, budget)
        for _, block, elements in sorted(matches, key=itemgetter(0)):
            for element in elements:
                found[element].append(block)
    return found


def _rules(document: Document, budget: Budget) -> list[Rule]:
    rules = []
    for sheet in document.select("style"):
        if (sheet.attr("type") or "text/css").lower() == "text/css":
            text = sheet.text
            budget.spend(style_characters=len(text))
            rules += rules_in(text, media(sheet.attr("media") or ""))
    return rules


def _names_in(document: Document) -> set[str]:
    """The classes and ids in use. Most rules of a template name others."""
    values = [f"{e.attr('class')} {e.attr('id')}" for e in document.select("[class], [id]")]
    return set(" ".join(set(values)).lower().split())


def _matches(rules: list[Rule], document: Document, size: int, budget: Budget) -> list[Match]:
    budget.spend(selector_tests=sum([len(rule.selectors) for rule in rules]))
    matches, names = [], _names_in(document)
    for rule in rules:
        if possible := [text for text, needed in rule.selectors if names.issuperset(needed)]:
            matches += _matches_of(rule, possible, document, size, budget)
    return matches


def _matches_of(
    rule: Rule, selectors: list[str], document: Document, size: int, budget: Budget
) -> list[Match]:
    written = read_block(rule.declarations)
    block = written if rule.holds is Holds.ALWAYS else _revealing(written)
    selected = []
    for selector in selectors:
        specificity, tests = weigh(selector)
        budget.spend(selector_tests=(size + 20) * tests)
        try:
            if (block.normal or block.important) and (elements := document.select(selector)):
                selected.append((specificity, elements))
        except ValueError:
            # A browser drops the whole rule, unless it knows a selector that we do not.
            block = _revealing(written)
    return [(specificity, block, elements) for specificity, elements in selected]


@lru_cache(maxsize=256)
def _revealing(block: Block) -> Block:
    return block_of(revealing(block.normal), revealing(block.important))
