"""How much work the HTML of one message may cost."""

from dataclasses import dataclass


class OverBudgetError(Exception):
    """The page is to be read without its tree and its styles."""


@dataclass(slots=True)
class Budget:
    characters: int = 4 * 1024 * 1024
    tags: int = 50_000
    style_characters: int = 1_000_000
    selector_tests: int = 1_000_000

    def spend(
        self, characters: int = 0, tags: int = 0, style_characters: int = 0, selector_tests: int = 0
    ) -> None:
        """Takes nothing if it raises, so that a smaller page may still be afforded."""
        if (
            characters > self.characters
            or tags > self.tags
            or style_characters > self.style_characters
            or selector_tests > self.selector_tests
        ):
            raise OverBudgetError
        self.characters -= characters
        self.tags -= tags
        self.style_characters -= style_characters
        self.selector_tests -= selector_tests
