"""Usage: bench.py threads|asyncio MODE PORT. benches/clients.rs describes the input and output."""

import asyncio
import functools
import sys
import uuid
from concurrent.futures import ThreadPoolExecutor
from itertools import repeat
from time import perf_counter

import async_example
import example
import idgen

is_async, mode, port = sys.argv[1] == "asyncio", sys.argv[2], int(sys.argv[3])
client = (async_example if is_async else example).connect(mode, port)
ids = (idgen.AsyncIdgen if is_async else idgen.Idgen)(client)
threads = ThreadPoolExecutor(50)

SUBJECTS = {
    "incr": lambda key: functools.partial(client.incr, key),
    "next": lambda key: functools.partial(ids.next, key),
    "next-as": lambda key: functools.partial(ids.next, key, "SEQUENCE", "START", 1000),
    "batch": lambda key: ids.batch_allocator(key, 1000, 1).next,
    "segment": lambda key: ids.segment_allocator(key, 100_000).next,
    "uuid": lambda _: uuid.uuid4,
}
subject = functools.cache(lambda word, key: SUBJECTS[word](key))


def count_calls(take, calls_per_look, end):
    count = 0
    while perf_counter() < end:
        for _ in repeat(None, calls_per_look):
            take()
        count += calls_per_look
    return count


async def count_awaits(take, calls_per_look, end):
    count = 0
    while perf_counter() < end:
        for _ in repeat(None, calls_per_look):
            await take()
        count += calls_per_look
    return count


async def main():
    for line in sys.stdin:
        word, key, *numbers = line.split("\t")
        callers, calls_per_look, milliseconds = map(int, numbers)
        take, start = subject(word, key), perf_counter()
        run = take, calls_per_look, start + milliseconds / 1000
        if is_async and word != "uuid":
            counts = await asyncio.gather(*(count_awaits(*run) for _ in range(callers)))
        else:
            runs = [threads.submit(count_calls, *run) for _ in range(callers)]
            counts = [each.result() for each in runs]
        print(sum(counts) / (perf_counter() - start), flush=True)


asyncio.run(main())
