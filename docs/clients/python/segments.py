"""Hands out a plain SEQUENCE's numbers from memory, to any number of threads."""

import threading
import time
from concurrent.futures import Future, ThreadPoolExecutor

from redis import Redis
from redis.exceptions import TryAgainError

PATIENCE_SECONDS = 10


class Segments:
    """Make one in each process: a forked copy would repeat its parent's numbers."""

    def __init__(self, client: Redis, name: str, step: int, node: int) -> None:
        self._client, self._name, self._step, self._node = client, name, step, node
        self._lock = threading.Lock()
        self._fetcher = ThreadPoolExecutor(max_workers=1)
        self._ahead: Future[tuple[int, int]] | None = None
        self._next, self._last = 1, 0

    def next_id(self) -> str:
        """An ID of the form node_number."""
        return f"{self._node}_{self.next_number()}"

    def next_number(self) -> int:
        with self._lock:
            if self._next > self._last:
                # Cleared first, so that the call after a failed fetch starts a new one.
                ahead, self._ahead = self._ahead, None
                self._next, self._last = ahead.result() if ahead else self._fetch()
            number, self._next = self._next, self._next + 1
            if self._ahead is None and self._last - number <= self._step // 2:
                self._ahead = self._fetcher.submit(self._fetch)
            return number

    def _fetch(self) -> tuple[int, int]:
        deadline = time.monotonic() + PATIENCE_SECONDS
        command = ("IDGEN.SEGMENT", self._name, self._step)
        while True:
            try:
                first, last = map(int, self._client.execute_command(*command))
                break
            except TryAgainError:
                if time.monotonic() > deadline:
                    raise
                time.sleep(0.05)
        if last - first + 1 != self._step:
            raise ValueError(f"{self._name} must have INCREMENT 1")
        return first, last
