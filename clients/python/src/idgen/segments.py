"""The allocator for IDs of the form node_number. It raises redis-py's own errors."""

from .allocators import Allocator
from .retry import Client, may_pass, send
from .words import to_range

__all__ = ["Segments", "may_pass", "send"]


class Segments:
    """For any number of threads. It may be made before a fork."""

    def __init__(self, client: Client, name: str, step: int, node: int) -> None:
        def fetch() -> range:
            return to_range(name, step, send(client, "IDGEN.SEGMENT", name, step))

        self._numbers, self._node = Allocator(fetch), node

    def next_id(self) -> str:
        return f"{self._node}_{self.next_number()}"

    def next_number(self) -> int:
        return self._numbers.next()
