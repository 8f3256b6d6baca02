"""Unique IDs from the idgen module, through the redis-py client that you already have."""

from .allocators import Allocator, AsyncAllocator
from .async_client import AsyncIdgen
from .client import Idgen
from .retry import ExhaustedError, UnavailableError
from .segments import AsyncSegments, Segments
from .words import Decoded, literal

__all__ = [
    "Allocator",
    "AsyncAllocator",
    "AsyncIdgen",
    "AsyncSegments",
    "Decoded",
    "ExhaustedError",
    "Idgen",
    "Segments",
    "UnavailableError",
    "literal",
]
