"""Repeats a call after a temporary error, and converts the other errors."""

import asyncio
import concurrent.futures
import threading
import time
from typing import Any, NoReturn

import redis.asyncio
from redis import Redis, RedisCluster, exceptions

from .background import in_background
from .words import Word

Client = Redis | RedisCluster
AsyncClient = redis.asyncio.Redis | redis.asyncio.RedisCluster

PATIENCE_SECONDS = 30
PAUSE_SECONDS = 0.05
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


def refuse_if_names_move(client: object) -> None:
    if any(each.__name__ == "MultiDBClient" for each in type(client).__mro__):
        raise TypeError(
            "this Redis client switches to another database when one fails, and the IDs "
            "could start again there. Give idgen a client for one server, for Sentinel "
            "or for a cluster"
        )


class _Attempts:
    """The deadline of one call, and its last error."""

    def __init__(self, patience: float, repeats: bool) -> None:
        self._patience, self._repeats = patience, repeats and patience > 0
        self._deadline = time.monotonic() + patience
        self._last: Exception = exceptions.TimeoutError(f"no reply in {patience} s")

    def seconds_left(self) -> float | None:
        """None if `patience` is 0. Only the Redis client's own timeouts apply then."""
        left = min(self._deadline - time.monotonic(), threading.TIMEOUT_MAX)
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
        raise UnavailableError(str(self._last)) from self._last


def send(client: Client, command: list[Word], patience: float, repeats: bool) -> Any:
    def attempt() -> Any:
        try:
            return client.execute_command(*command)
        except exceptions.ClusterError:
            if not (repeats and isinstance(client, RedisCluster)):
                raise
            # RedisCluster has turned TRYAGAIN into "TTL exhausted". Ask the node
            # directly, to get the server's own error.
            node = client.get_node_from_key(str(command[1]))
            return client.get_redis_connection(node).execute_command(*command)

    attempts = _Attempts(patience, repeats)
    while True:
        # A blocked read of a socket cannot be interrupted. So the attempt runs on
        # another thread, and this thread can stop waiting at the deadline.
        reply = in_background(attempt)
        if concurrent.futures.wait([reply], attempts.seconds_left()).not_done:
            attempts.give_up()
        try:
            return reply.result()
        except Exception as error:  # noqa: BLE001 (it is raised again, unless it may pass)
            attempts.fail(error)
        time.sleep(PAUSE_SECONDS)


async def send_async(
    client: AsyncClient, command: list[Word], patience: float, repeats: bool
) -> Any:
    async def attempt() -> Any:
        try:
            return await client.execute_command(*command)
        except exceptions.ClusterError:
            if not (repeats and isinstance(client, redis.asyncio.RedisCluster)):
                raise
            node: Any = client.get_node_from_key(str(command[1]))
            return await node.execute_command(*command)

    attempts = _Attempts(patience, repeats)
    while True:
        try:
            return await asyncio.wait_for(attempt(), attempts.seconds_left())
        except asyncio.TimeoutError:
            attempts.give_up()
        except Exception as error:  # noqa: BLE001 (it is raised again, unless it may pass)
            attempts.fail(error)
        await asyncio.sleep(PAUSE_SECONDS)
