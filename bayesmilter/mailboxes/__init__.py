"""Mail on disk: loose files, folders, Maildirs, mboxes and TREC indexes."""

from bayesmilter.mailboxes.files import NotMailError, Stored
from bayesmilter.mailboxes.finder import Finder

__all__ = ["Finder", "NotMailError", "Stored"]
