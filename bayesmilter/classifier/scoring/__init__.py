"""The five rules, and the model that they score from and learn into."""

from bayesmilter.classifier.scoring.clues import clues, pack_strongest, unpack_strongest
from bayesmilter.classifier.scoring.model import FITTED_RULES, Example, Model
from bayesmilter.classifier.scoring.table import TokenTable

__all__ = [
    "FITTED_RULES",
    "Example",
    "Model",
    "TokenTable",
    "clues",
    "pack_strongest",
    "unpack_strongest",
]
