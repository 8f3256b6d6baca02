"""The driver for redis-py: drive.py threads|asyncio MODE PORT. programs.rs has the protocol."""

import asyncio
import functools
import inspect
import sys
from concurrent.futures import ThreadPoolExecutor

import async_example
import example
import idgen
import redis.asyncio

is_async, mode, port = sys.argv[1] == "asyncio", sys.argv[2], int(sys.argv[3])
if mode == "untimed":
    library = redis.asyncio if is_async else redis
    client = library.Redis(host="127.0.0.1", port=port, socket_timeout=None)
else:
    client = (async_example if is_async else example).connect(mode, port)
Idgen = idgen.AsyncIdgen if is_async else idgen.Idgen
Segments = idgen.AsyncSegments if is_async else idgen.Segments
ids = Idgen(client)
aging = functools.cache(lambda name, ms: ids.batch_allocator(name, 2, int(ms) / 1000))
KINDS = {idgen.ExhaustedError: "exhausted", idgen.UnavailableError: "unavailable"}


async def result(value):
    return await value if inspect.isawaitable(value) else value


async def together(take):
    if is_async:
        return await asyncio.gather(*(take() for _ in range(280)))
    with ThreadPoolExecutor(8) as threads:
        return list(threads.map(lambda _: take(), range(280)))


async def crowd(name, kind, size):
    if kind == "segment":
        take = ids.segment_allocator(name, int(size)).next
    else:
        take = ids.batch_allocator(name, int(size), 3600).next

    async def task():
        return [await take() for _ in range(5000)]

    if is_async:
        lists = await asyncio.gather(*(task() for _ in range(8)))
    else:
        # By default a thread would take thousands of IDs before the next thread runs.
        sys.setswitchinterval(1e-6)
        with ThreadPoolExecutor(8) as threads:
            lists = list(threads.map(lambda _: [take() for _ in range(5000)], range(8)))
    return "".join(" ".join(map(str, each)) + "," for each in lists)


async def on_node(name, node, verb, *rest):
    global ids
    plain, ids = ids, ids.with_node(int(node))
    try:
        return await result(VERBS[verb](name, *rest))
    finally:
        ids = plain


async def decode(name, id):
    parts = await result(ids.decode(name, id))
    fields = parts.time and round(parts.time.timestamp() * 1000), parts.node, parts.seq
    return ["-" if field is None else field for field in fields]


async def drop(name):
    return int(await result(ids.drop(name)))


def moving(*_):
    from redis.multidb.client import MultiDBClient

    return Idgen(object.__new__(MultiDBClient))


VERBS = {
    "create": ids.create,
    "next": lambda *args: ids.next(*args),
    "text": lambda *args: ids.next_text(*args),
    "segment": lambda name, *rest: ids.segment(name, 100, *rest),
    "peek": lambda *args: ids.peek(*args),
    "decode": decode,
    "literal": idgen.literal,
    "impatient": lambda name, ms: Idgen(client, patience=int(ms) / 1000).next(name),
    "advance": ids.advance,
    "count": ids.count,
    "drop": drop,
    "moving": moving,
    "node": on_node,
    "crowd": crowd,
    "allocate": lambda name, *rest: together(
        ids.segment_allocator(name, 100, *rest).next
    ),
    "batch": lambda name, *rest: together(
        ids.batch_allocator(name, 100, 3600, *rest).next
    ),
    "with-node": lambda name: together(
        Segments(client, name, step=100, node=7).next_id
    ),
    "aging": lambda name, ms: aging(name, ms).next(),
}


async def main():
    while line := await asyncio.to_thread(sys.stdin.readline):
        verb, *args = line.rstrip("\n").split("\t")
        try:
            words = await result(VERBS[verb](*args))
        except Exception as error:  # noqa: BLE001
            words = "error", KINDS.get(type(error), "other"), error
        if not isinstance(words, list | tuple):
            words = [] if words is None else [words]
        print(*words, flush=True)


asyncio.run(main())
