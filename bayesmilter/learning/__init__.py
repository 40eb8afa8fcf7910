"""The one way in which the model changes: reports, weighed and learned in one transaction."""

from bayesmilter.learning.stored import read_stored
from bayesmilter.learning.teacher import Teacher, learn, teaching

__all__ = ["Teacher", "learn", "read_stored", "teaching"]
