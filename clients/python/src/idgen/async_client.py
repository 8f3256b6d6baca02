"""The module's commands on an asyncio client of redis-py."""

from datetime import date
from typing import Any

from .allocators import AsyncAllocator
from .retry import PATIENCE_SECONDS, AsyncClient, refuse_if_names_move, send_async
from .words import (
    Decoded,
    Word,
    to_day,
    to_decoded,
    to_integer,
    to_range,
    to_text,
    with_as,
)


class AsyncIdgen:
    """The same as Idgen, for asyncio."""

    def __init__(self, client: AsyncClient, patience: float = PATIENCE_SECONDS) -> None:
        refuse_if_names_move(client)
        self._client, self._patience = client, patience

    async def create(self, name: str, *definition: Word) -> None:
        await self._send("IDGEN.CREATE", name, *definition)

    async def next(self, name: str, *definition: Word) -> int:
        return to_integer(await self.next_text(name, *definition))

    async def next_text(self, name: str, *definition: Word) -> str:
        """Returns one ID as text. Use this for a generator with a FORMAT."""
        return to_text(await self._send("IDGEN.NEXT", name, *with_as(definition)))

    async def segment(self, name: str, step: int, *definition: Word) -> tuple[int, int]:
        """Takes `step` IDs, and returns the first and the last of them."""
        first, last = await self._send(
            "IDGEN.SEGMENT", name, step, *with_as(definition)
        )
        return to_integer(first), to_integer(last)

    async def peek(self, name: str, *definition: Word) -> str:
        """Returns the likely next ID, without taking it. Use it only for display,
        because another client may take it.
        """
        return to_text(await self._send("IDGEN.PEEK", name, *with_as(definition)))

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
        But redis-py may send the command again by itself after a lost connection,
        unless its own retries are switched off.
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
        command = ["IDGEN.NEXT", name, "COUNT", str(count), *with_as(definition)]

        async def fetch() -> list[int]:
            return list(map(to_integer, await self._send(*command)))

        return AsyncAllocator(fetch, max_age)

    async def _send(self, *command: Word, repeats: bool = True) -> Any:
        return await send_async(self._client, list(command), self._patience, repeats)
