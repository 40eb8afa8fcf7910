"""What a reader is shown of an HTML part.

Where we cannot tell whether text is shown, it counts as shown. Padding that is read by mistake
costs a little; a pitch that is skipped by mistake costs everything.
"""

from bayesmilter.mail.html.budget import Budget
from bayesmilter.mail.html.page import Anchor, Page
from bayesmilter.mail.html.render import render

__all__ = ["Anchor", "Budget", "Page", "render"]
