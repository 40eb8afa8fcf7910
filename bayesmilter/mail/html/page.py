"""The result of reading an HTML part."""

from dataclasses import dataclass, field
from typing import NamedTuple


class Anchor(NamedTuple):
    """Where a link leads, and the text that it shows."""

    target: str
    text: str = ""


@dataclass(slots=True)
class Page:
    """Only what is shown. `hidden` is the number of characters that are not."""

    text: str = ""
    anchors: list[Anchor] = field(default_factory=list)
    images: list[str] = field(default_factory=list)
    alt_texts: list[str] = field(default_factory=list)
    tags: dict[str, None] = field(default_factory=dict)
    hidden: int = 0
    size: int = 0
    over_budget: bool = False
