"""The module's commands on a client of redis-py's asyncio."""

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
    """As Idgen."""

    def __init__(self, client: AsyncClient, patience: float = PATIENCE_SECONDS) -> None:
        refuse_if_names_move(client)
        self._client, self._patience = client, patience

    async def create(self, name: str, *definition: Word) -> None:
        await self._send("IDGEN.CREATE", name, *definition)

    async def next(self, name: str, *definition: Word) -> int:
        return to_integer(await self.next_text(name, *definition))

    async def next_text(self, name: str, *definition: Word) -> str:
        """For a generator with a FORMAT."""
        return to_text(await self._send("IDGEN.NEXT", name, *with_as(definition)))

    async def segment(self, name: str, step: int, *definition: Word) -> tuple[int, int]:
        """The first and the last of `step` IDs."""
        first, last = await self._send(
            "IDGEN.SEGMENT", name, step, *with_as(definition)
        )
        return to_integer(first), to_integer(last)

    async def peek(self, name: str, *definition: Word) -> str:
        """The likely next ID. Only show it, since another client may take it."""
        return to_text(await self._send("IDGEN.PEEK", name, *with_as(definition)))

    async def decode(self, name: str, id: Word) -> Decoded:
        return to_decoded(await self._send("IDGEN.DECODE", name, id))

    async def advance(self, name: str, id: Word) -> None:
        """Every later ID is higher than this one."""
        await self._send("IDGEN.ADVANCE", name, id)

    async def count(self, name: str, day: date | str | None = None) -> int:
        """The IDs issued on a day, by default today."""
        days = [] if day is None else [to_day(day)]
        return int(await self._send("IDGEN.COUNT", name, *days))

    async def drop(self, name: str) -> bool:
        """Its IDs can then come again. It is not repeated, since that could drop a successor."""
        return bool(await self._send("IDGEN.DROP", name, repeats=False))

    def segment_allocator(
        self, name: str, step: int, *definition: Word
    ) -> AsyncAllocator:
        """Takes a plain SEQUENCE's numbers, `step` at a time."""

        async def fetch() -> range:
            return to_range(name, step, await self.segment(name, step, *definition))

        return AsyncAllocator(fetch)

    def batch_allocator(
        self, name: str, count: int, max_age: float, *definition: Word
    ) -> AsyncAllocator:
        """Takes timestamps or snowflakes, `count` at a time, and drops them after `max_age` seconds."""
        command = ["IDGEN.NEXT", name, "COUNT", str(count), *with_as(definition)]

        async def fetch() -> list[int]:
            return list(map(to_integer, await self._send(*command)))

        return AsyncAllocator(fetch, max_age)

    async def _send(self, *command: Word, repeats: bool = True) -> Any:
        return await send_async(self._client, list(command), self._patience, repeats)
