"""The module's commands on a redis-py client."""

import copy
from datetime import date
from typing import Any

from .allocators import Allocator
from .retry import PATIENCE_SECONDS, send
from .transport import Client, refuse_if_names_move
from .words import (
    Decoded,
    Word,
    options,
    to_day,
    to_decoded,
    to_fields,
    to_integer,
    to_range,
    to_text,
)


class Idgen:
    """Takes IDs through a redis-py client.

    After TRYAGAIN, a restart or a failover, a call is repeated for up to `patience`
    seconds in all. With 0, it is tried once.

    A `definition` is the arguments of IDGEN.CREATE after the key, one word in each
    argument. A call with a definition creates the generator if it does not exist.
    """

    def __init__(self, client: Client, patience: float = PATIENCE_SECONDS) -> None:
        refuse_if_names_move(client)
        self._client, self._patience = client, patience
        self._node: int | None = None

    def with_node(self, node: int) -> "Idgen":
        """Returns a copy that sends `NODE node`. Its IDs have that node number, in place
        of the server's setting `node-id`.
        """
        other = copy.copy(self)
        other._node = node
        return other

    def create(self, name: str, *definition: Word) -> None:
        self._send("IDGEN.CREATE", name, *definition)

    def next(self, name: str, *definition: Word) -> int:
        return to_integer(self.next_text(name, *definition))

    def next_text(self, name: str, *definition: Word) -> str:
        """Returns one ID as text. Use this for a generator with a FORMAT."""
        return to_text(self._send("IDGEN.NEXT", name, *options(self._node, definition)))

    def segment(self, name: str, step: int, *definition: Word) -> tuple[int, int]:
        """Takes `step` IDs, and returns the first and the last of them."""
        first, last = self._send(
            "IDGEN.SEGMENT", name, step, *options(self._node, definition)
        )
        return to_integer(first), to_integer(last)

    def peek(self, name: str, *definition: Word) -> str:
        """Returns the likely next ID, without taking it. Use it only for display,
        because another client may take it.
        """
        return to_text(self._send("IDGEN.PEEK", name, *options(self._node, definition)))

    def decode(self, name: str, id: Word) -> Decoded:
        return to_decoded(self._send("IDGEN.DECODE", name, id))

    def advance(self, name: str, id: Word) -> None:
        """Raises the generator, so that every later ID is higher than `id`."""
        self._send("IDGEN.ADVANCE", name, id)

    def count(self, name: str, day: date | str | None = None) -> int:
        """Returns the number of IDs issued on `day`, by default today."""
        days = [] if day is None else [to_day(day)]
        return int(self._send("IDGEN.COUNT", name, *days))

    def drop(self, name: str) -> bool:
        """Erases the generator. Its IDs can then be issued again.

        This package does not repeat the call after an error, because a second DROP
        could erase a generator that another client has just created on the same key.
        But a client with a single connection, or with an `execute_command` of your own,
        may send the command again by itself after a lost connection.
        """
        return bool(self._send("IDGEN.DROP", name, repeats=False))

    def segment_allocator(self, name: str, step: int, *definition: Word) -> Allocator:
        """Returns an allocator that fetches `step` numbers at a time from a SEQUENCE
        with INCREMENT 1 and no FORMAT.
        """

        def fetch() -> range:
            return to_range(name, step, self.segment(name, step, *definition))

        return Allocator(fetch)

    def batch_allocator(
        self, name: str, count: int, max_age: float, *definition: Word
    ) -> Allocator:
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

        def fetch() -> list[int]:
            return list(map(to_integer, self._send(*command)))

        return Allocator(fetch, max_age)

    def _is_plain_sequence(self, name: str) -> bool:
        info = to_fields(self._send("IDGEN.INFO", name))
        words = to_text(info["definition"]).split()
        return words[0] == "SEQUENCE" and "FORMAT" not in words

    def _send(self, *command: Word, repeats: bool = True) -> Any:
        return send(self._client, command, self._patience, repeats)
