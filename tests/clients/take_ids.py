"""Prints 1,080 IDs that 8 threads take from the allocator. The argument is the port."""

import sys
from concurrent.futures import ThreadPoolExecutor

from redis import Redis
from segments import Segments

ids = Segments(Redis("127.0.0.1", int(sys.argv[1])), "user", step=100, node=7)
with ThreadPoolExecutor(8) as threads:
    print(*threads.map(lambda _: ids.next_id(), range(1080)))
