"""Takes IDs from every allocator before a fork, and then in the parent and two children.

The second child is forked from C, as uWSGI does, so it runs none of Python's fork hooks.
"""

import asyncio
import ctypes
import os
import sys
import threading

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
# With no hook, a child cannot recover from another thread that was running at the fork.
for thread in threading.enumerate():
    if thread is not threading.current_thread():
        thread.join()
children = []
for fork in os.fork, ctypes.PyDLL(None).fork:
    children.append(fork())
    if children[-1] == 0:
        asyncio.run(take(600))
        os._exit(0)
asyncio.run(take(600))
sys.exit(max(os.waitpid(child, 0)[1] for child in children))
