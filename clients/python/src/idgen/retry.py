"""Which errors pass by themselves, and what the others become."""

import asyncio
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import redis.asyncio
from redis import Redis, RedisCluster, exceptions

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
    # RedisCluster turns a lasting TRYAGAIN into "TTL exhausted".
    exceptions.ClusterError,
    exceptions.RedisClusterException,
)


class ExhaustedError(exceptions.RedisError):
    """The generator has too few IDs left. The message says when it has room again."""


class UnavailableError(exceptions.RedisError):
    """The server or its ledger was away for the whole time. A later call may succeed."""


def may_pass(error: Exception) -> bool:
    """Whether the error is TRYAGAIN, or comes of a restart or a failover."""
    if isinstance(error, exceptions.AuthenticationError):
        return False
    # redis-py 5 has no class for these outside a cluster.
    codes = ("TRYAGAIN", "UNBLOCKED", "MASTERDOWN")
    return isinstance(error, PASSING_ERRORS) or str(error).startswith(codes)


@contextmanager
def own_errors() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        if str(error).startswith("EXHAUSTED"):
            raise ExhaustedError(str(error)) from error
        if may_pass(error):
            raise UnavailableError(str(error)) from error
        raise


def send(client: Client, *command: Word, patience: float = PATIENCE_SECONDS) -> Any:
    """Sends a command until it is served, for `patience` seconds at most."""
    deadline = time.monotonic() + patience
    while True:
        try:
            return client.execute_command(*command)
        except Exception as error:
            if not may_pass(error) or time.monotonic() > deadline:
                raise
            time.sleep(PAUSE_SECONDS)


async def send_async(
    client: AsyncClient, *command: Word, patience: float = PATIENCE_SECONDS
) -> Any:
    """The same for asyncio."""
    deadline = time.monotonic() + patience
    while True:
        try:
            return await client.execute_command(*command)
        except Exception as error:
            if not may_pass(error) or time.monotonic() > deadline:
                raise
            await asyncio.sleep(PAUSE_SECONDS)
