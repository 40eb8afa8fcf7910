"""Times as admins type them."""

import re
import time
from datetime import datetime

from bayesmilter.errors import BayesmilterError

WHEN = "A local date and time, as 2030-01-31 or 2030-01-31T08:00, or an age, as 90m, 12h or 7d."
_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 604800}


def moment(text: str) -> float:
    if age := re.fullmatch(r"(\d{1,9}(?:\.\d+)?) ?([smhdw])", text.strip().lower()):
        return time.time() - float(age[1]) * _SECONDS[age[2]]
    try:
        return datetime.fromisoformat(text.strip()).timestamp()
    except (ValueError, OverflowError):
        raise BayesmilterError(f"{text!r} is not a time. {WHEN}") from None
