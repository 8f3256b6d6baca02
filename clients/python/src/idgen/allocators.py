"""Hands out IDs from memory, and fetches more in the background when half of them are
used.
"""

import asyncio
import math
import os
import threading
from collections import deque
from collections.abc import Awaitable, Callable, Sequence
from concurrent.futures import Future
from os import getpid
from time import monotonic
from typing import Generic, TypeVar

from .background import in_background

# A segment can have 100 million IDs, so only this many are put into a deque at a time.
_MOST_READY = 1024


class _Batch:
    """The IDs of one fetch.

    Callers pop IDs from `ready` with no lock, because a deque is safe for threads. A
    caller that finds `ready` empty gets the stock's lock and calls `take`.
    """

    def __init__(self, ids: Sequence[int], expires: float | None) -> None:
        self.ready, self.expires = deque[int](), expires
        self._ids, self._moved = ids, 0
        self._middle = (len(ids) - 1) // 2

    def take(self) -> int | None:
        """Returns the next ID, or None if all are used. Fills `ready` if it is empty."""
        try:
            return self.ready.popleft()
        except IndexError:
            index = self._moved
        if index == len(self._ids):
            return None
        # The middle ID never enters `ready`. So its caller comes here, and can start the
        # next fetch.
        end = self._middle if index < self._middle else len(self._ids)
        self._moved = min(end, index + _MOST_READY)
        self.ready.extend(self._ids[index + 1 : self._moved])
        return self._ids[index]

    def is_half_used(self) -> bool:
        return self._moved > self._middle


_Fetch = TypeVar("_Fetch", Future[_Batch], asyncio.Future[_Batch])
_forks = 0


def _count_fork() -> None:
    global _forks
    _forks += 1


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_count_fork)


class _Stock(Generic[_Fetch]):
    """The IDs and the lock of one process.

    A forked child needs a new stock. It would otherwise repeat its parent's IDs, or
    wait forever for a lock or a fetch of one of its parent's threads.
    """

    def __init__(self) -> None:
        # Neither number is enough alone. The system can reuse a process ID, and a server
        # that forks from C, as uWSGI does, may not run the hook that counts forks.
        self.pid, self.forks = getpid(), _forks
        self.lock, self.batch = threading.Lock(), _Batch((), None)
        self._ahead: _Fetch | None = None
        self._of_children: dict[int, _Stock[_Fetch]] = {}

    def for_child(self) -> "_Stock[_Fetch]":
        """All threads of a child get the same new stock, so that their IDs rise."""
        return self._of_children.setdefault(getpid(), _Stock())

    def take(self, start: Callable[[], _Fetch], began: float) -> int | _Fetch:
        """Returns an ID that had not expired when the call `began`, or else the fetch
        to wait for.
        """
        while True:
            batch, ahead = self.batch, self._ahead
            is_fresh = batch.expires is None or began <= batch.expires
            if is_fresh and (id := batch.take()) is not None:
                if ahead is None and batch.is_half_used():
                    self._ahead = start()
                return id
            if not ahead or ahead.done() and (ahead.cancelled() or ahead.exception()):
                self._ahead = start()
                return self._ahead
            if not ahead.done():
                return ahead
            self.batch, self._ahead = ahead.result(), None


class _BaseAllocator(Generic[_Fetch]):
    def __init__(self, max_age: float) -> None:
        if not (isinstance(max_age, int | float) and max_age >= 0):
            raise ValueError(f"the age must be 0 or more seconds, not {max_age!r}")
        self._max_age = max_age
        self._stock: _Stock[_Fetch] = _Stock()

    def _take_ready(self) -> int | None:
        """The common path, which takes no lock. Afterwards `_stock` belongs to this
        process.
        """
        stock = self._stock
        if stock.pid != getpid() or stock.forks != _forks:
            self._stock = stock.for_child()
            return self._take_ready()
        batch = stock.batch
        if batch.expires is not None and monotonic() > batch.expires:
            return None
        try:
            return batch.ready.popleft()
        except IndexError:
            return None

    def _expiry(self) -> float | None:
        """The age counts from the request, because the reply may lie unread for a long
        time.
        """
        return None if self._max_age == math.inf else monotonic() + self._max_age


class Allocator(_BaseAllocator[Future[_Batch]]):
    """An allocator that is safe for any number of threads.

    It may be made before a fork: each child fetches IDs of its own.
    """

    def __init__(
        self, fetch: Callable[[], Sequence[int]], max_age: float = math.inf
    ) -> None:
        super().__init__(max_age)
        self._fetch = fetch

    def next(self) -> int:
        began = None
        while (id := self._take_ready()) is None:
            stock, began = self._stock, began or monotonic()
            with stock.lock:
                taken = stock.take(self._start, began)
            if isinstance(taken, int):
                return taken
            taken.result()
        return id

    def _start(self) -> Future[_Batch]:
        expires = self._expiry()
        return in_background(lambda: _Batch(self._fetch(), expires))


class AsyncAllocator(_BaseAllocator[asyncio.Future[_Batch]]):
    """An allocator that is safe for any number of tasks on one event loop.

    A forked child fetches IDs of its own.
    """

    def __init__(
        self, fetch: Callable[[], Awaitable[Sequence[int]]], max_age: float = math.inf
    ) -> None:
        super().__init__(max_age)
        self._fetch = fetch

    async def next(self) -> int:
        began = None
        while (id := self._take_ready()) is None:
            began = began or monotonic()
            if isinstance(taken := self._stock.take(self._start, began), int):
                return taken
            # If this task is cancelled, the fetch has to go on for the other tasks.
            await asyncio.shield(taken)
        return id

    def _start(self) -> asyncio.Future[_Batch]:
        expires = self._expiry()

        async def run() -> _Batch:
            return _Batch(await self._fetch(), expires)

        task = asyncio.create_task(run())
        # Reading the exception keeps asyncio from logging a failed fetch that nobody
        # has waited for. A later call starts a new fetch.
        task.add_done_callback(lambda done: done.cancelled() or done.exception())
        return task
