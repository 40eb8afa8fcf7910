"""Threads for work that may hang, and that nobody waits for beyond a deadline."""

import asyncio
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

T = TypeVar("T")


class Threads:
    """Work waits here and not in the pool's queue, which would keep abandoned mail in memory."""

    def __init__(self, count: int, name: str) -> None:
        self._count = count
        self._pool = ThreadPoolExecutor(count, name)
        self._free = asyncio.Semaphore(count)
        self._deadlines: dict[asyncio.Future[Any], float] = {}

    @property
    def overdue(self) -> int:
        """How many threads are still at work after their deadline."""
        return sum(deadline < time.monotonic() for deadline in self._deadlines.values())

    async def run(self, work: Callable[[], T], deadline: float) -> T:
        """Raises TimeoutError at the deadline, or at once if every thread is overdue."""
        if self.overdue == self._count:
            raise TimeoutError
        async with asyncio.timeout(deadline - time.monotonic()):
            await self._free.acquire()
            future = asyncio.get_running_loop().run_in_executor(self._pool, work)
            self._deadlines[future] = deadline
            future.add_done_callback(self._finished)
            return await asyncio.shield(future)

    def _finished(self, future: asyncio.Future[Any]) -> None:
        future.exception()  # Nobody else may be left to look at it.
        del self._deadlines[future]
        self._free.release()
