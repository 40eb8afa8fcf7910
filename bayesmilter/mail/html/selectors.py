"""What can be told of a CSS selector before it meets a page."""

import re
from typing import NamedTuple

from bayesmilter.mail.remembering import remembering

MAX_NAMES = 3
"""So many of a selector's names rule out most pages, and more would only fill the caches."""
CHARACTERS_A_TEST = 50

_SELECTOR = re.compile(r"(?>[^,(\[\\]++|\\.|\((?>[^()]++|\([^()]*+\)?)*+\)?|\[[^\]]*+\]?)++")
_PLAIN = re.compile(r"[\w\s.#>+~*-]++", re.ASCII)
_NAME = re.compile(r"[.#]([A-Za-z_][\w-]*+)")
_ATTRIBUTE = re.compile(r"\[[^\]]*+\]?|\\.")
_PSEUDO_CLASS = re.compile(r":(?!not\(|is\(|has\()")
_WHERE = re.compile(r":where\([^)]*+\)?")
_TAG = re.compile(r"(?:^|[\s>+~(])[A-Za-z]")
_COMPOUND = re.compile(r"[\s>+~:,]++")

Specificity = tuple[int, int, int]


class Selector(NamedTuple):
    """It matches nothing on a page that lacks one of the `names`, which are classes and ids."""

    text: str
    names: list[str]


@remembering(512, longest=200)
def selectors_in(listed: str) -> list[Selector]:
    return [Selector(text, _names(text)) for text in map(str.strip, _SELECTOR.findall(listed))]


def _names(selector: str) -> list[str]:
    names = _NAME.findall(selector.lower()) if _PLAIN.fullmatch(selector) else []
    return names[-MAX_NAMES:] if len(names) == selector.count(".") + selector.count("#") else []


@remembering(512, longest=200)
def weigh(selector: str) -> tuple[Specificity, int]:
    """Its specificity, and how many simple tests it costs. A long one is slow to parse."""
    bare = _WHERE.sub("", _ATTRIBUTE.sub(".", selector))
    classes = bare.count(".") + len(_PSEUDO_CLASS.findall(bare))
    tests = len(_COMPOUND.split(selector)) + len(selector) // CHARACTERS_A_TEST
    return (bare.count("#"), classes, len(_TAG.findall(bare))), tests
