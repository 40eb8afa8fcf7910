"""Mail on disk: loose files, folders, Maildirs, mboxes and TREC indexes."""

from bayesmilter.mailboxes.files import NotMailError, Stored, contents
from bayesmilter.mailboxes.finder import Finder

__all__ = ["Finder", "NotMailError", "Stored", "contents"]
