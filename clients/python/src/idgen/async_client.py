"""The module's commands on an asyncio client of redis-py."""

import copy
from collections.abc import Awaitable
from datetime import date
from typing import Any

from .allocators import AsyncAllocator
from .retry import PATIENCE_SECONDS, send_async
from .transport import AsyncClient, refuse_if_names_move
from .words import (
    Decoded,
    Word,
    options,
    to_day,
    to_decoded,
    to_integer,
    to_range,
    to_text,
)


class AsyncIdgen:
    """The same as Idgen, for asyncio."""

    def __init__(self, client: AsyncClient, patience: float = PATIENCE_SECONDS) -> None:
        refuse_if_names_move(client)
        self._client, self._patience = client, patience
        self._node: int | None = None

    def with_node(self, node: int) -> "AsyncIdgen":
        """Returns a copy that sends `NODE node`. Its IDs have that node number, in place
        of the server's setting `node-id`.
        """
        other = copy.copy(self)
        other._node = node
        return other

    async def create(self, name: str, *definition: Word) -> None:
        await self._send("IDGEN.CREATE", name, *definition)

    async def next(self, name: str, *definition: Word) -> int:
        return to_integer(await self.next_text(name, *definition))

    async def next_text(self, name: str, *definition: Word) -> str:
        """Returns one ID as text. Use this for a generator with a FORMAT."""
        return to_text(
            await self._send("IDGEN.NEXT", name, *options(self._node, definition))
        )

    async def segment(self, name: str, step: int, *definition: Word) -> tuple[int, int]:
        """Takes `step` IDs, and returns the first and the last of them."""
        first, last = await self._send(
            "IDGEN.SEGMENT", name, step, *options(self._node, definition)
        )
        return to_integer(first), to_integer(last)

    async def peek(self, name: str, *definition: Word) -> str:
        """Returns the likely next ID, without taking it. Use it only for display,
        because another client may take it.
        """
        return to_text(
            await self._send("IDGEN.PEEK", name, *options(self._node, definition))
        )

    async def decode(self, name: str, id: Word) -> Decoded:
        return to_decoded(await self._send("IDGEN.DECODE", name, id))

    async def advance(self, name: str, id: Word) -> None:
        """Raises the generator, so that every later ID is higher than `id`."""
        await self._send("IDGEN.ADVANCE", name, id)

    async def count(self, name: str, day: date | str | None = None) -> int:
        """Returns the number of IDs issued on `day`, by default today."""
        days = [] if day is None else [to_day(day)]
        return int(await self._send("IDGEN.COUNT", name, *days))

    async def drop(self, name: str) -> bool:
        """Erases the generator. Its IDs can then be issued again.

        This package does not repeat the call after an error, because a second DROP
        could erase a generator that another client has just created on the same key.
        But a cluster client, a client with a single connection, or one with an
        `execute_command` of your own may send the command again by itself.
        """
        return bool(await self._send("IDGEN.DROP", name, repeats=False))

    def segment_allocator(
        self, name: str, step: int, *definition: Word
    ) -> AsyncAllocator:
        """Returns an allocator that fetches `step` numbers at a time from a SEQUENCE
        with INCREMENT 1 and no FORMAT.
        """

        async def fetch() -> range:
            return to_range(name, step, await self.segment(name, step, *definition))

        return AsyncAllocator(fetch)

    def batch_allocator(
        self, name: str, count: int, max_age: float, *definition: Word
    ) -> AsyncAllocator:
        """Returns an allocator that fetches `count` timestamp or snowflake IDs at a
        time. It discards IDs that are older than `max_age` seconds, so that the time
        in an ID stays close to the time of its use.
        """
        command = [
            "IDGEN.NEXT",
            name,
            "COUNT",
            str(count),
            *options(self._node, definition),
        ]

        async def fetch() -> list[int]:
            return list(map(to_integer, await self._send(*command)))

        return AsyncAllocator(fetch, max_age)

    def _send(self, *command: Word, repeats: bool = True) -> Awaitable[Any]:
        return send_async(self._client, command, self._patience, repeats)
