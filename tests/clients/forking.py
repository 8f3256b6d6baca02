"""Takes IDs from every allocator before a fork, and then in the parent and two children."""

import asyncio
import os
import sys

import async_example
import example
from idgen import AsyncIdgen, AsyncSegments, Idgen, Segments

port = int(sys.argv[1])
client = example.connect("server", port)
async_client = async_example.connect("server", port)
threaded, asynchronous = (
    [
        with_node.next_id,
        ids.segment_allocator("user", 500).next,
        ids.batch_allocator("user", 500, 3600).next,
    ]
    for ids, with_node in [
        (Idgen(client), Segments(client, "user", step=500, node=7)),
        (AsyncIdgen(async_client), AsyncSegments(async_client, "user", 500, 7)),
    ]
)


async def take(count):
    ids = [await each() for each in asynchronous for _ in range(count)]
    ids += [each() for each in threaded for _ in range(count)]
    # An asyncio connection belongs to one event loop.
    await async_client.aclose()
    for one in ids:
        os.write(1, f"{str(one).removeprefix('7_')}\n".encode())


asyncio.run(take(3))
children = []
for _ in range(2):
    children.append(os.fork())
    if children[-1] == 0:
        asyncio.run(take(600))
        os._exit(0)
asyncio.run(take(600))
sys.exit(max(os.waitpid(child, 0)[1] for child in children))
