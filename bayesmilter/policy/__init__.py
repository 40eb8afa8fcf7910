"""From a score and the admin's rules to a decision. Free of I/O."""

from bayesmilter.policy.decision import decide
from bayesmilter.policy.lists import is_outbound, proof_unavailable
from bayesmilter.policy.personal import Personal
from bayesmilter.policy.reasons import REASONS
from bayesmilter.policy.scores import SPAM_POINTS, judge, probability

__all__ = [
    "REASONS",
    "SPAM_POINTS",
    "Personal",
    "decide",
    "is_outbound",
    "judge",
    "probability",
    "proof_unavailable",
]
