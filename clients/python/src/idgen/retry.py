"""Repeats a call after a temporary error, and converts the other errors."""

import asyncio
import sys
import time
from typing import Any, NoReturn

from redis import exceptions

from .transport import AsyncClient, Client, OutOfTime, attempt, attempt_async
from .words import Command

if sys.version_info >= (3, 11):
    from asyncio import timeout
else:
    from async_timeout import timeout

PATIENCE_SECONDS = 30
PAUSE_SECONDS = 0.05
# Some systems accept no longer timeout for a socket.
LONGEST_WAIT_SECONDS = 2**31 // 1000
PASSING_ERRORS = (
    exceptions.ConnectionError,
    exceptions.TimeoutError,
    exceptions.ReadOnlyError,
    exceptions.TryAgainError,
    exceptions.AskError,
    exceptions.ClusterError,
    exceptions.RedisClusterException,
)


class ExhaustedError(exceptions.RedisError):
    """The generator has too few IDs left. If its count starts again each period, the
    message says when.
    """


class UnavailableError(exceptions.RedisError):
    """The call did not succeed in time, because the server was out of reach or kept
    answering with an error such as TRYAGAIN. A later call may succeed.
    """


def may_pass(error: Exception) -> bool:
    """True for a temporary error: TRYAGAIN, or one from a restart or a failover."""
    if isinstance(error, exceptions.AuthenticationError):
        return False
    # redis-py 5 has no class for these outside a cluster.
    codes = ("TRYAGAIN", "UNBLOCKED", "MASTERDOWN")
    return isinstance(error, PASSING_ERRORS) or str(error).startswith(codes)


class _Attempts:
    """The deadline of one call, and its last error."""

    def __init__(self, patience: float, repeats: bool) -> None:
        self._patience, self._repeats = patience, repeats and patience > 0
        self._deadline = time.monotonic() + patience
        self._last: Exception | None = None

    def seconds_left(self) -> float | None:
        """None if `patience` is 0. Only the Redis client's own timeouts apply then."""
        left = min(self._deadline - time.monotonic(), LONGEST_WAIT_SECONDS)
        return max(left, 0) if self._patience > 0 else None

    def fail(self, error: Exception) -> None:
        """Raises, unless the call is to be repeated."""
        if str(error).startswith("EXHAUSTED"):
            raise ExhaustedError(str(error)) from error
        if not may_pass(error):
            raise error
        self._last = error
        if not self._repeats or time.monotonic() + PAUSE_SECONDS >= self._deadline:
            self.give_up()

    def give_up(self) -> NoReturn:
        cause = self._last or exceptions.TimeoutError(f"no reply in {self._patience} s")
        raise UnavailableError(str(cause)) from cause


def send(client: Client, command: Command, patience: float, repeats: bool) -> Any:
    attempts = _Attempts(patience, repeats)
    while True:
        try:
            return attempt(client, command, attempts.seconds_left())
        except OutOfTime:
            attempts.give_up()
        except Exception as error:  # noqa: BLE001 (it is raised again, unless it may pass)
            attempts.fail(error)
        time.sleep(PAUSE_SECONDS)


async def send_async(
    client: AsyncClient, command: Command, patience: float, repeats: bool
) -> Any:
    attempts = _Attempts(patience, repeats)
    while True:
        try:
            async with timeout(attempts.seconds_left()):
                return await attempt_async(client, command)
        except asyncio.TimeoutError:
            attempts.give_up()
        except Exception as error:  # noqa: BLE001 (it is raised again, unless it may pass)
            attempts.fail(error)
        await asyncio.sleep(PAUSE_SECONDS)
