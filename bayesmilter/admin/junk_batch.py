"""One act on several held copies. It stops at a failure that the rest would meet too."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from bayesmilter.admin.junk import (
    DeletedError,
    JunkQueue,
    NotHeldError,
    ReleasedError,
    ReleasingError,
    StillHeldError,
)
from bayesmilter.errors import BayesmilterError, RefusedError
from bayesmilter.learning.learner import Outcome
from bayesmilter.store.held import Copy

Act = Literal["release", "learn", "delete", "restore"]
"""`learn` releases too."""

PAST: dict[Act, str] = {
    "release": "released",
    "learn": "released",
    "delete": "deleted",
    "restore": "restored",
}
RACE_SECONDS = 5
"""How long to wait for another release of the same copy, such as the first of a double tap."""

_ALREADY: dict[str, type[BayesmilterError]] = {
    "released": ReleasedError,
    "deleted": DeletedError,
    "restored": StillHeldError,
}


@dataclass(slots=True)
class Batch:
    """`repeated` had been done before. `untried` are the ids that came after a stop."""

    done: list[Copy] = field(default_factory=list)
    lessons: list[Outcome] = field(default_factory=list)
    repeated: list[BayesmilterError] = field(default_factory=list)
    failures: list[BayesmilterError] = field(default_factory=list)
    untried: list[str] = field(default_factory=list)


def act_on(queue: JunkQueue, act: Act, copy_ids: Sequence[str]) -> Batch:
    batch = Batch()
    for number, copy_id in enumerate(copy_ids, 1):
        try:
            batch.done.append(_act(queue, act, copy_id, batch.lessons))
        except _ALREADY[PAST[act]] as error:
            batch.repeated.append(error)
        except BayesmilterError as error:
            batch.failures.append(error)
            if not isinstance(error, NotHeldError | RefusedError):
                batch.untried = list(copy_ids[number:])
                break
    return batch


def _act(queue: JunkQueue, act: Act, copy_id: str, lessons: list[Outcome]) -> Copy:
    if act == "delete":
        return queue.delete(copy_id)
    if act == "restore":
        return queue.restore(copy_id)
    deadline = time.monotonic() + RACE_SECONDS
    while True:
        try:
            return queue.release(copy_id, act == "learn", lessons)
        except ReleasingError:
            if time.monotonic() > deadline:
                raise
            time.sleep(0.1)
