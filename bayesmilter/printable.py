"""Keeps text from mail from acting on a terminal, a log or a page's direction."""


def printable(text: str) -> str:
    """Text with control, direction and undecodable characters written as escapes."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)
