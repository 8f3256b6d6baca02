"""The allocator for IDs of the form node_number, for asyncio. It raises redis-py's own errors."""

from .allocators import AsyncAllocator
from .retry import AsyncClient
from .retry import send_async as send
from .words import to_range

__all__ = ["AsyncSegments", "send"]


class AsyncSegments:
    """For any number of tasks on one event loop. It may be made before a fork."""

    def __init__(self, client: AsyncClient, name: str, step: int, node: int) -> None:
        async def fetch() -> range:
            return to_range(name, step, await send(client, "IDGEN.SEGMENT", name, step))

        self._numbers, self._node = AsyncAllocator(fetch), node

    async def next_id(self) -> str:
        return f"{self._node}_{await self.next_number()}"

    async def next_number(self) -> int:
        return await self._numbers.next()
