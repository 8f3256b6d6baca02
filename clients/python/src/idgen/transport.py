"""Makes one attempt at a command, on the caller's thread or task."""

from collections.abc import Awaitable
from typing import Any

import redis.asyncio
from redis import Redis, RedisCluster, exceptions

from .words import Command

Client = Redis | RedisCluster
AsyncClient = redis.asyncio.Redis | redis.asyncio.RedisCluster

# Before redis-py 5.3, get_connection needs a command's name. Later releases warn if they
# get one.
_POOL_ARGUMENTS = ("IDGEN",) if redis.VERSION < (5, 3) else ()


class OutOfTime(Exception):
    """The call's patience has run out while it waited for a reply."""


def refuse_if_names_move(client: object) -> None:
    if any(each.__name__ == "MultiDBClient" for each in type(client).__mro__):
        raise TypeError(
            "this Redis client switches to another database when one fails, and the IDs "
            "could start again there. Give idgen a client for one server, for Sentinel "
            "or for a cluster"
        )


def attempt(client: Client, command: Command, seconds: float | None) -> Any:
    """Waits at most `seconds` for the reply, if the client has a way to do that."""
    if isinstance(client, RedisCluster):
        return _attempt_in_cluster(client, command, seconds)
    if _is_unchanged(client, Redis) and not client.connection:
        return _attempt_in_pool(client.connection_pool, command, seconds)
    return client.execute_command(*command)


def _is_unchanged(client: object, library_class: Any) -> bool:
    """False if the application has replaced `execute_command`, perhaps to rewrite keys.

    A connection from the pool could then reach another generator than the client does.
    The same holds for a client with a single connection, which may have sent SELECT.
    """
    method = getattr(getattr(client, "execute_command", None), "__func__", None)
    return method is library_class.execute_command


def _attempt_in_pool(pool: Any, command: Command, seconds: float | None) -> Any:
    """Borrows a connection, because `execute_command` takes no timeout."""
    connection = pool.get_connection(*_POOL_ARGUMENTS)
    try:
        connection.send_command(*command)
        own_timeout = getattr(connection, "socket_timeout", None)
        ends_first = seconds is not None and not (own_timeout and own_timeout < seconds)
        if ends_first and not connection.can_read(seconds):
            raise OutOfTime
        return connection.read_response()
    except exceptions.ResponseError:
        raise
    except BaseException:
        # The reply may still arrive. The connection's next user must not read it.
        connection.disconnect()
        raise
    finally:
        pool.release(connection)


def _attempt_in_cluster(
    cluster: RedisCluster, command: Command, seconds: float | None
) -> Any:
    try:
        node = cluster.get_node_from_key(str(command[1]))
    except exceptions.SlotNotCoveredError:
        node = None
    try:
        # When it is given the node, RedisCluster does not try again after a timeout. It
        # still follows MOVED and ASK.
        return cluster.execute_command(*command, target_nodes=node)
    except exceptions.ClusterError as error:
        if not (node and _hides_tryagain(error)):
            raise
        return attempt(cluster.get_redis_connection(node), command, seconds)


def attempt_async(client: Any, command: Command) -> Awaitable[Any]:
    """The caller limits the time, by cancelling the attempt."""
    if (
        _is_unchanged(client, redis.asyncio.Redis)
        and not client.single_connection_client
    ):
        return _attempt_in_async_pool(client.connection_pool, command)
    return _attempt_on_async_client(client, command)


async def _attempt_in_async_pool(pool: Any, command: Command) -> Any:
    """Borrows a connection. That is faster than `execute_command`, and never sends a
    command twice.
    """
    connection = await pool.get_connection(*_POOL_ARGUMENTS)
    try:
        # Both calls close the connection if they are cancelled or lose the reply.
        await connection.send_command(*command)
        return await connection.read_response()
    finally:
        await pool.release(connection)


async def _attempt_on_async_client(client: Any, command: Command) -> Any:
    try:
        return await client.execute_command(*command)
    except exceptions.ClusterError as error:
        is_cluster = isinstance(client, redis.asyncio.RedisCluster)
        if not (is_cluster and _hides_tryagain(error)):
            raise
        node = client.get_node_from_key(str(command[1]))
        return await node.execute_command(*command)


def _hides_tryagain(error: exceptions.ClusterError) -> bool:
    """RedisCluster turns repeated TRYAGAIN replies into "TTL exhausted". To get the
    server's own error, the caller has to ask the node directly.
    """
    return type(error) is exceptions.ClusterError
