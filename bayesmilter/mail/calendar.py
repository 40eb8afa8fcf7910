"""What a mail program shows of an invitation (RFC 5545) or a contact card (RFC 6350)."""

import re

_FOLD = re.compile(r"\r?\n[ \t]")
_SHOWN = re.compile(
    r"^(?:summary|description|location|comment|contact|url|attach|conference|fn|org|title|note)"
    r"""(?:;(?>[^":\n]++|"[^"\n]*+")*+)?:(.*)""",
    re.IGNORECASE | re.MULTILINE,
)
_ESCAPE = re.compile(r"\\([\\;,])|\\[nN]")


def calendar_text(source: str) -> str:
    values = _SHOWN.findall(_FOLD.sub("", source))
    if not values:
        return source
    return _ESCAPE.sub(lambda match: match[1] or "\n", "\n".join(values))
