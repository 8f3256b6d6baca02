"""The module's commands on a redis-py client."""

from datetime import date
from typing import Any

from .allocators import Allocator
from .retry import PATIENCE_SECONDS, Client, refuse_if_names_move, send
from .words import (
    Decoded,
    Word,
    to_day,
    to_decoded,
    to_fields,
    to_integer,
    to_range,
    to_text,
    with_as,
)


class Idgen:
    """A call is repeated through TRYAGAIN, a restart or a failover, for `patience` seconds in all.

    A `definition` is the words of IDGEN.CREATE, one in each argument. With it, any call creates the name.
    """

    def __init__(self, client: Client, patience: float = PATIENCE_SECONDS) -> None:
        refuse_if_names_move(client)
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

    def advance(self, name: str, id: Word) -> None:
        """Every later ID is higher than this one."""
        self._send("IDGEN.ADVANCE", name, id)

    def count(self, name: str, day: date | str | None = None) -> int:
        """The IDs issued on a day, by default today."""
        days = [] if day is None else [to_day(day)]
        return int(self._send("IDGEN.COUNT", name, *days))

    def drop(self, name: str) -> bool:
        """Its IDs can then come again. It is not repeated, since that could drop a successor."""
        return bool(self._send("IDGEN.DROP", name, repeats=False))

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

    def _is_plain_sequence(self, name: str) -> bool:
        info = to_fields(self._send("IDGEN.INFO", name))
        words = to_text(info["definition"]).split()
        return words[0] == "SEQUENCE" and "FORMAT" not in words

    def _send(self, *command: Word, repeats: bool = True) -> Any:
        return send(self._client, list(command), self._patience, repeats)
