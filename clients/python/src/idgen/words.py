"""Builds the arguments of commands, and parses their replies."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, datetime, timedelta, timezone
from typing import Any

Word = str | int
Command = tuple[Word, ...]

_INTEGER = re.compile("0|[1-9][0-9]*")
_UNIX_EPOCH = datetime(1970, 1, 1, tzinfo=timezone.utc)


@dataclass(frozen=True)
class Decoded:
    """The fields of an ID. A field that the ID does not have is None."""

    time: datetime | None
    node: int | None
    seq: int


def literal(text: str) -> str:
    """Escapes text for use in a FORMAT, where a brace would otherwise begin a field."""
    return text.replace("{", "{{").replace("}", "}}")


def options(node: int | None, definition: Command) -> Command:
    """The last arguments of NEXT, SEGMENT and PEEK."""
    words: Command = () if node is None else ("NODE", node)
    return (*words, "AS", *definition) if definition else words


def to_text(reply: Any) -> str:
    return reply.decode() if isinstance(reply, bytes) else str(reply)


def to_integer(reply: Any) -> int:
    # int() alone would read the IDs "7_501" and "75_01" as the same number.
    if not _INTEGER.fullmatch(text := to_text(reply)):
        raise ValueError(
            f"the ID {text!r} is not an integer. Use next_text() for this generator"
        )
    return int(text)


def to_range(name: str, step: int, ends: Sequence[Any]) -> range:
    first, last = map(to_integer, ends)
    if last - first + 1 != step:
        raise ValueError(
            f"the generator {name} must have INCREMENT 1 for a segment allocator"
        )
    return range(first, last + 1)


def to_day(day: date | str) -> str:
    return day if isinstance(day, str) else day.strftime("%Y-%m-%d")


def to_fields(reply: Any) -> dict[str, Any]:
    pairs = reply.items() if isinstance(reply, dict) else zip(reply[::2], reply[1::2])
    return {to_text(name): value for name, value in pairs}


def to_decoded(reply: Any) -> Decoded:
    fields = to_fields(reply)
    unix_ms = fields.get("unix-ms")
    time = None if unix_ms is None else _UNIX_EPOCH + timedelta(milliseconds=unix_ms)
    return Decoded(time, fields.get("node"), to_integer(fields["seq"]))
