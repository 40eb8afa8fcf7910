"""Splits a style sheet into rules, and decides for which readers each one holds."""

import re
from collections.abc import Iterator
from enum import IntEnum
from typing import NamedTuple

from bayesmilter.mail.html.selectors import Selector, selectors_in
from bayesmilter.mail.html.values import SCREEN_PIXELS, pixels
from bayesmilter.mail.remembering import remembering

PHONE_PIXELS = 375
MAX_REMEMBERED_PIECES = 600
"""Rules and selectors take far more memory than their text."""

_STRING = r""""(?>[^"\\\n]++|\\.)*+"?|'(?>[^'\\\n]++|\\.)*+'?"""
_OPAQUE = rf"""\\.|{_STRING}|[uU][rR][lL]\((?!\s*+["'])[^)]*+"""
_UP_TO_COMMENT = re.compile(
    rf"""((?>[^/\\"'uU]++|{_OPAQUE}|[uU\\]|/(?!\*))*+)(?:/\*.*?(?:\*/|\Z)|\Z)""", re.DOTALL
)
_UP_TO_BRACE = re.compile(rf"""((?>[^{{}}\\"'uU]++|{_OPAQUE}|[uU\\])*+)([{{}}]|\Z)""", re.DOTALL)
_STATEMENTS = re.compile(rf"""(?>\s++|<!--|-->|@(?>{_OPAQUE}|[^;])*+;)*+""", re.DOTALL)
_WIDTH = re.compile(r"\(\s*(min|max)-(?:device-)?width\s*:\s*([\d.]{1,9}[a-z]{0,3})\s*\)")
_GROUPS = ("@supports", "@layer", "@container", "@scope")


class Holds(IntEnum):
    NEVER = 0
    SOMETIMES = 1
    ALWAYS = 2


class Rule(NamedTuple):
    selectors: list[Selector]
    declarations: str
    holds: Holds


def rules_in(sheet: str, holds: Holds) -> list[Rule]:
    if holds is Holds.ALWAYS and sum(map(sheet.count, "{},")) <= MAX_REMEMBERED_PIECES:
        return _remembered_rules(sheet)
    return list(_rules(sheet, holds))


@remembering(100, longest=30_000)
def _remembered_rules(sheet: str) -> list[Rule]:
    return list(_rules(sheet, Holds.ALWAYS))


def _rules(sheet: str, holds: Holds) -> Iterator[Rule]:
    if "/*" in sheet:
        sheet = "".join(_UP_TO_COMMENT.findall(sheet))
    # One entry for each open brace. An at-rule has no selectors.
    stack: list[tuple[list[Selector] | None, Holds]] = []
    for text, brace in _UP_TO_BRACE.findall(sheet):
        selectors, outer = stack[-1] if stack else (None, holds)
        if selectors is not None and outer:
            yield Rule(selectors, text, outer)
        if brace == "{":
            listed, inner = _opened(text, outer) if selectors is None else _nested(text, outer)
            stack.append((selectors_in(listed) if listed else None, inner))
        elif stack:
            stack.pop()
        elif brace:
            # A browser takes a stray brace as part of the next selector, and drops that rule.
            holds = min(holds, Holds.SOMETIMES)


def _nested(text: str, outer: Holds) -> tuple[str, Holds]:
    return text.rpartition(";")[2].replace("&", "*"), min(outer, Holds.SOMETIMES)


def _opened(prelude: str, outer: Holds) -> tuple[str, Holds]:
    statements = _STATEMENTS.match(prelude)
    prelude = prelude[statements.end() if statements else 0 :].rstrip()
    if not prelude.startswith("@"):
        return prelude, outer if prelude else Holds.NEVER
    prelude = prelude.lower()
    if prelude.startswith("@media"):
        return "", min(outer, media(prelude.removeprefix("@media")))
    return "", min(outer, Holds.SOMETIMES) if prelude.startswith(_GROUPS) else Holds.NEVER


@remembering(64, longest=200)
def media(queries: str) -> Holds:
    """Whether media queries hold on both a desktop and a phone, on one, or on neither."""
    if len(queries) > 1000:
        return Holds.SOMETIMES
    return max(map(_query, queries.lower().split(",")))


def _query(query: str) -> Holds:
    query = " ".join(query.split()).removeprefix("only ")
    holds = min(map(_condition, query.removeprefix("not ").split(" and ")))
    return Holds(Holds.ALWAYS - holds) if query.startswith("not ") else holds


def _condition(condition: str) -> Holds:
    if condition in ("", "all", "screen"):
        return Holds.ALWAYS
    if condition.isalpha() or "dark" in condition:
        return Holds.NEVER
    if not (match := _WIDTH.fullmatch(condition)):
        return Holds.SOMETIMES
    try:
        bound = pixels(match[2])
    except ValueError:
        return Holds.NEVER
    screens = (PHONE_PIXELS, SCREEN_PIXELS)
    return Holds(sum(width >= bound if match[1] == "min" else width <= bound for width in screens))
