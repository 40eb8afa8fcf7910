"""From a score and the admin's rules to a decision. Free of I/O."""

from bayesmilter.policy.decision import REASONS, SPAM_POINTS, Personal, decide, judge, probability

__all__ = ["REASONS", "SPAM_POINTS", "Personal", "decide", "judge", "probability"]
