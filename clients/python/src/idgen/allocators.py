"""Hands out IDs from memory, and fetches more in the background when half of them are
used.
"""

import asyncio
import math
import os
import threading
import time
from collections.abc import Awaitable, Callable, Sequence
from concurrent.futures import Future
from typing import Generic, TypeVar

from .background import in_background


class _Batch:
    """The IDs of one fetch. Their age counts from the request, because the reply may
    lie unread for a long time.
    """

    def __init__(self, ids: Sequence[int], expires: float) -> None:
        self.ids, self.left, self.expires = ids, len(ids), expires


_Fetch = TypeVar("_Fetch", Future[_Batch], asyncio.Future[_Batch])
_forks = 0


def _count_fork() -> None:
    global _forks
    _forks += 1


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_count_fork)


def _checked(max_age: float) -> float:
    if not (isinstance(max_age, int | float) and max_age >= 0):
        raise ValueError(f"the age must be 0 or more seconds, not {max_age!r}")
    return max_age


def _process() -> tuple[int, int]:
    # Neither number is enough alone. The system can reuse a process ID, and a server
    # that forks from C, as uWSGI does, may not run the hook that counts forks.
    return os.getpid(), _forks


class _Stock(Generic[_Fetch]):
    """The IDs and the lock of one process.

    A forked child needs a new stock. It would otherwise repeat its parent's IDs, or
    wait forever for a lock or a fetch of one of its parent's threads.
    """

    def __init__(self) -> None:
        self.process, self.lock = _process(), threading.Lock()
        self._batch = _Batch((), 0)
        self._ahead: _Fetch | None = None

    def take(self, start: Callable[[], _Fetch], began: float) -> int | _Fetch:
        """Returns an ID that had not expired when the call `began`, or else the fetch
        to wait for.
        """
        while True:
            batch, ahead = self._batch, self._ahead
            if batch.left and began <= batch.expires:
                batch.left -= 1
                if ahead is None and batch.left <= len(batch.ids) // 2:
                    self._ahead = start()
                return batch.ids[-batch.left - 1]
            if not ahead or ahead.done() and (ahead.cancelled() or ahead.exception()):
                self._ahead = start()
                return self._ahead
            if not ahead.done():
                return ahead
            self._batch, self._ahead = ahead.result(), None


class Allocator:
    """An allocator that is safe for any number of threads.

    It may be made before a fork: each child fetches IDs of its own.
    """

    def __init__(
        self, fetch: Callable[[], Sequence[int]], max_age: float = math.inf
    ) -> None:
        self._fetch, self._max_age = fetch, _checked(max_age)
        self._stock = _Stock[Future[_Batch]]()

    def next(self) -> int:
        if self._stock.process != _process():
            self._stock = _Stock()
        stock, began = self._stock, time.monotonic()
        while True:
            with stock.lock:
                taken = stock.take(self._start, began)
            if isinstance(taken, int):
                return taken
            taken.result()

    def _start(self) -> Future[_Batch]:
        expires = time.monotonic() + self._max_age
        return in_background(lambda: _Batch(self._fetch(), expires))


class AsyncAllocator:
    """An allocator that is safe for any number of tasks on one event loop.

    A forked child fetches IDs of its own.
    """

    def __init__(
        self, fetch: Callable[[], Awaitable[Sequence[int]]], max_age: float = math.inf
    ) -> None:
        self._fetch, self._max_age = fetch, _checked(max_age)
        self._stock = _Stock[asyncio.Future[_Batch]]()

    async def next(self) -> int:
        if self._stock.process != _process():
            self._stock = _Stock()
        began = time.monotonic()
        while not isinstance(taken := self._stock.take(self._start, began), int):
            # If this task is cancelled, the fetch has to go on for the other tasks.
            await asyncio.shield(taken)
        return taken

    def _start(self) -> asyncio.Future[_Batch]:
        expires = time.monotonic() + self._max_age

        async def run() -> _Batch:
            return _Batch(await self._fetch(), expires)

        task = asyncio.create_task(run())
        # Reading the exception keeps asyncio from logging a failed fetch that nobody
        # has waited for. A later call starts a new fetch.
        task.add_done_callback(lambda done: done.cancelled() or done.exception())
        return task
