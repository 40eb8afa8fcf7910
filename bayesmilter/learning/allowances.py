"""How much harm each party's reports may still do. Harm is a rise in the logarithm of a risk."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from bayesmilter.types import ADMIN_SOURCES, Label, Source

ALLOWANCE: dict[tuple[Label, bool], float] = {
    ("spam", True): 0.15,
    ("spam", False): 0.6,
    ("ham", True): 0.10,
    ("ham", False): 0.05,
}
"""By label, and by whether the report surprises the model. Honest reports of spam seldom do."""
TEXTS = 10
"""How many of one party's reports may be kept for their text alone."""
SITE_ALLOWANCES = 3
"""All parties together may do this many times as much as one."""
HEALING_LESSONS = 1000
"""Harm is forgiven once this many trusted lessons have come after it. Time alone heals nothing."""
TRUSTED_SOURCES: tuple[Source, ...] = (*ADMIN_SOURCES, "self")
TRAPS = "(traps)"


class Account(NamedTuple):
    """One party's reports of one kind. `surprising` ones say the opposite of the model's odds."""

    party: str
    label: Label
    surprising: bool


class Charge(NamedTuple):
    """`strength` is below 1 if the lesson was weakened to fit."""

    account: Account
    harm: float
    strength: float = 1.0


def party_of(source: Source, user: str) -> str:
    """Anyone can write to any trap, so all traps are one party."""
    return TRAPS if source == "trap" else user


class Allowances:
    def __init__(self, charges: Iterable[Charge]) -> None:
        self._own: dict[Account, float] = defaultdict(float)
        self._common: dict[tuple[Label, bool], float] = defaultdict(float)
        self._texts: Counter[str] = Counter()
        for charge in charges:
            self.spend(charge)

    def left(self, account: Account) -> float:
        """Never below zero, so that a lesson that does no harm always fits."""
        kind = account.label, account.surprising
        own = ALLOWANCE[kind] - self._own[account]
        return max(0, min(own, SITE_ALLOWANCES * ALLOWANCE[kind] - self._common[kind]))

    def is_ample(self, account: Account) -> bool:
        return self.left(account) > ALLOWANCE[account.label, account.surprising] / 2

    def may_remember(self, account: Account) -> bool:
        return self._texts[account.party] < TEXTS and self._texts.total() < SITE_ALLOWANCES * TEXTS

    def spend(self, charge: Charge) -> None:
        """A lesson that does good pays off harm, but earns no credit."""
        account, kind = charge.account, (charge.account.label, charge.account.surprising)
        self._own[account] = max(0, self._own[account] + charge.harm)
        self._texts[account.party] += not charge.strength
        self._common[kind] = max(0, self._common[kind] + charge.harm)
