"""The one way in which the model changes: reports, weighed and learned in one transaction."""

from bayesmilter.learning.learner import Learner, learn, open_learner
from bayesmilter.learning.stored import read_stored

__all__ = ["Learner", "learn", "open_learner", "read_stored"]
