"""The one way in which mail is judged, whichever front end it came by."""

from bayesmilter.screening.assess import Assessment, assess_stored
from bayesmilter.screening.budget import Budget, Buffer
from bayesmilter.screening.front_end import FrontEnd
from bayesmilter.screening.recorder import Recorder
from bayesmilter.screening.screened import Screened
from bayesmilter.screening.screener import Screener
from bayesmilter.screening.snapshot import Follower

__all__ = [
    "Assessment",
    "Budget",
    "Buffer",
    "Follower",
    "FrontEnd",
    "Recorder",
    "Screened",
    "Screener",
    "assess_stored",
]
