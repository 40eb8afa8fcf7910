"""Finds the styles that apply to each element, in the order of the CSS cascade.

The parser's own `computed_style` knows no `@media`, `font`, `background` or old attributes, and
costs several times as much.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

from turbohtml import Document, Element

from bayesmilter.mail.html import defaults
from bayesmilter.mail.html.budget import Budget, OverBudgetError
from bayesmilter.mail.html.declarations import Block, Style, read_block
from bayesmilter.mail.html.look import revealing
from bayesmilter.mail.html.sheets import Holds, Rule, media, rules_in

_SELECTOR = re.compile(r"(?>[^,(\[\\]++|\\.|\((?>[^()]++|\([^()]*+\)?)*+\)?|\[[^\]]*+\]?)++")
_PLAIN = re.compile(r"[\w\s.#>+~*-]++", re.ASCII)
_NAME = re.compile(r"[.#]([A-Za-z_][\w-]*+)")
_ATTRIBUTE = re.compile(r"\[[^\]]*+\]?|\\.")
_PSEUDO_CLASS = re.compile(r":(?!not\(|is\(|has\()")
_WHERE = re.compile(r":where\([^)]*+\)?")
_TAG = re.compile(r"(?:^|[\s>+~(])[A-Za-z]")
_COMPOUND = re.compile(r"[\s>+~:,]++")
_HIDDEN = Block({"display": "none"}, {})

Specificity = tuple[int, int, int]


def blocks_by_element(document: Document, size: int, budget: Budget) -> dict[Element, list[Block]]:
    """The weakest first. The tag's own style and the style attribute are not among them.

    `size` is what it costs to test one simple selector on the whole document.
    """
    found: dict[Element, list[Block]] = defaultdict(list)
    # Like cells share one block, so that their look is worked out once.
    hinted: dict[tuple[object, ...], Block] = {}
    for element in document.select(defaults.HINTED):
        hints = defaults.hints(element)
        found[element].append(hinted.setdefault(tuple(hints.items()), Block(hints, {})))
    for element in document.select(defaults.HIDDEN):
        found[element].append(_HIDDEN)
    rules = list(_rules(document, budget))
    names = _names_in(document) if rules else set()
    matches = [each for rule in rules for each in _matches(rule, document, names, size, budget)]
    matches.sort(key=lambda match: match[0])
    for _, block, elements in matches:
        for element in elements:
            found[element].append(block)
    return found


def merged(base: Style, blocks: Sequence[Block]) -> Style:
    style = dict(base)
    for block in blocks:
        style |= block.normal
    for block in blocks:
        style |= block.important
    return style


def _rules(document: Document, budget: Budget) -> Iterator[Rule]:
    for sheet in document.select("style"):
        if (sheet.attr("type") or "text/css").lower() == "text/css":
            text = sheet.text
            budget.spend(style_characters=len(text))
            yield from rules_in(text, media(sheet.attr("media") or ""))


def _names_in(document: Document) -> set[str]:
    """The classes and ids in use. Most rules of a template name others."""
    values = [f"{e.attr('class')} {e.attr('id')}" for e in document.select("[class], [id]")]
    return set(" ".join(set(values)).lower().split())


def _matches(
    rule: Rule, document: Document, names: set[str], size: int, budget: Budget
) -> list[tuple[Specificity, Block, list[Element]]]:
    selected = []
    certain = rule.holds == Holds.ALWAYS
    for selector in map(str.strip, _SELECTOR.findall(rule.selectors)):
        needed = _NAME.findall(selector.lower()) if _PLAIN.fullmatch(selector) else []
        if not names.issuperset(needed) and len(needed) == selector.count(".") + selector.count(
            "#"
        ):
            continue
        budget.spend(selector_tests=(size + 20) * len(_COMPOUND.split(selector)))
        try:
            if elements := document.select(selector):
                selected.append((_specificity(selector), elements))
        except ValueError:
            # A browser drops the whole rule, unless it knows a selector that we do not.
            certain = False
        except RecursionError as error:
            raise OverBudgetError from error
    if not selected:
        return []
    block = read_block(rule.declarations)
    if not certain:
        block = Block(revealing(block.normal), revealing(block.important))
    return [(specificity, block, elements) for specificity, elements in selected if any(block)]


def _specificity(selector: str) -> Specificity:
    selector = _WHERE.sub("", _ATTRIBUTE.sub(".", selector))
    classes = selector.count(".") + len(_PSEUDO_CLASS.findall(selector))
    return selector.count("#"), classes, len(_TAG.findall(selector))
