"""Mail on disk: loose files, folders, Maildirs, mboxes and TREC indexes."""

from bayesmilter.mail.mailboxes.files import NotMailError, Stored, contents
from bayesmilter.mail.mailboxes.finder import Finder

__all__ = ["Finder", "NotMailError", "Stored", "contents"]
