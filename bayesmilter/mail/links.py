"""The hosts that a message sends its reader to."""

from bayesmilter.mail.message import Parsed
from bayesmilter.mail.view import view_of


def link_hosts(message: Parsed) -> list[str]:
    """The distinct hosts of the links that are shown, in lower case and with IDNs in Punycode.

    Some may be IP addresses. Pictures' hosts are left out. The features use the same reading of the
    message, so whichever asks second pays nothing.
    """
    return list(dict.fromkeys([link.host for link in view_of(message).links]))
