"""Segment allocators for IDs of the form node_number. They raise redis-py's own errors."""

from .async_client import AsyncIdgen
from .client import Idgen
from .retry import ExhaustedError, UnavailableError
from .transport import AsyncClient, Client


class Segments:
    def __init__(self, client: Client, name: str, step: int, node: int) -> None:
        self._numbers, self._node = Idgen(client).segment_allocator(name, step), node

    def next_id(self) -> str:
        try:
            return f"{self._node}_{self._numbers.next()}"
        except (ExhaustedError, UnavailableError) as error:
            raise error.__cause__ or error from None


class AsyncSegments:
    def __init__(self, client: AsyncClient, name: str, step: int, node: int) -> None:
        self._numbers = AsyncIdgen(client).segment_allocator(name, step)
        self._node = node

    async def next_id(self) -> str:
        try:
            return f"{self._node}_{await self._numbers.next()}"
        except (ExhaustedError, UnavailableError) as error:
            raise error.__cause__ or error from None
