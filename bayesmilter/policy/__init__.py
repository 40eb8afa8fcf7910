"""From a score and the admin's rules to a decision. Free of I/O."""

from bayesmilter.policy.decision import REASONS, SPAM_POINTS, decide, judge, probability
from bayesmilter.policy.personal import Personal

__all__ = ["REASONS", "SPAM_POINTS", "Personal", "decide", "judge", "probability"]
