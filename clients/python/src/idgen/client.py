"""The module's commands on a redis-py client."""

from typing import Any

from .allocators import Allocator
from .retry import PATIENCE_SECONDS, Client, own_errors, send
from .words import Decoded, Word, to_decoded, to_integer, to_range, to_text, with_as


class Idgen:
    """A call is repeated through TRYAGAIN, a restart or a failover, for `patience` seconds.

    A `definition` is the words of IDGEN.CREATE, one in each argument. With it, any call creates the name.
    """

    def __init__(self, client: Client, patience: float = PATIENCE_SECONDS) -> None:
        self._client, self._patience = client, patience

    def create(self, name: str, *definition: Word) -> None:
        self._send("IDGEN.CREATE", name, *definition)

    def next(self, name: str, *definition: Word) -> int:
        return to_integer(self.next_text(name, *definition))

    def next_text(self, name: str, *definition: Word) -> str:
        """For a generator with a FORMAT."""
        return to_text(self._send("IDGEN.NEXT", name, *with_as(definition)))

    def segment(self, name: str, step: int, *definition: Word) -> tuple[int, int]:
        """The first and the last of `step` IDs."""
        first, last = self._send("IDGEN.SEGMENT", name, step, *with_as(definition))
        return to_integer(first), to_integer(last)

    def peek(self, name: str, *definition: Word) -> str:
        """The likely next ID. Only show it, since another client may take it."""
        return to_text(self._send("IDGEN.PEEK", name, *with_as(definition)))

    def decode(self, name: str, id: Word) -> Decoded:
        return to_decoded(self._send("IDGEN.DECODE", name, id))

    def segment_allocator(self, name: str, step: int, *definition: Word) -> Allocator:
        """Takes a plain SEQUENCE's numbers, `step` at a time."""

        def fetch() -> range:
            return to_range(name, step, self.segment(name, step, *definition))

        return Allocator(fetch)

    def batch_allocator(
        self, name: str, count: int, max_age: float, *definition: Word
    ) -> Allocator:
        """Takes timestamps or snowflakes, `count` at a time, and drops them after `max_age` seconds."""
        command = ["IDGEN.NEXT", name, "COUNT", str(count), *with_as(definition)]

        def fetch() -> list[int]:
            return list(map(to_integer, self._send(*command)))

        return Allocator(fetch, max_age)

    def _send(self, *command: Word) -> Any:
        with own_errors():
            return send(self._client, *command, patience=self._patience)
