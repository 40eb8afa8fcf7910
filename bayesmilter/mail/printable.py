"""Values as people are shown them. Text from mail must not act on a terminal, log or page."""

import time
import unicodedata

_JOINERS = "\u200c\u200d"  # Persian and emoji are spelt with these.


def local_time(moment: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M", time.localtime(moment)) if moment else "never"


def ago(moment: float | None) -> str:
    return f"{duration(time.time() - moment)} ago" if moment else "never"


def plural(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count != 1)}"


def duration(seconds: float) -> str:
    """Roughly: `3 hours`."""
    units = (("day", 86400), ("hour", 3600), ("minute", 60), ("second", 1))
    unit, length = next((pair for pair in units if seconds >= pair[1]), units[-1])
    return plural(max(0, int(seconds // length)), unit)


def printable(text: str) -> str:
    """Text with control, direction and undecodable characters written as escapes."""
    if text.isprintable():
        return text
    return "".join(map(_shown, text))


def _shown(character: str) -> str:
    if character.isprintable() or character in _JOINERS:
        return character
    if unicodedata.category(character) == "Zs":  # Such as the spaces of French and Japanese.
        return " "
    return character.encode("unicode_escape").decode()
