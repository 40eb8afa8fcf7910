"""The files in config/, which `setup` installs with the site's own addresses in them."""

import re
from pathlib import Path

FOLDER = Path(__file__).with_name("shipped")


def snippet(name: str, changes: dict[str, str] | None = None) -> str:
    text = (FOLDER / name).read_text()
    if not changes:
        return text
    # In one pass, since one address may be changed into another's default.
    return re.sub("|".join(map(re.escape, changes)), lambda match: changes[match[0]], text)
