"""Takes IDs in many greenlets. Usage: greenlets.py real-threads|patched-threads PORT"""

import sys

import gevent
from gevent import monkey

monkey.patch_all(thread=sys.argv[1] == "patched-threads")


def main():
    # These modules must see the patched sockets.
    import example
    from idgen import Idgen

    ids = Idgen(example.connect("server", int(sys.argv[2])))
    ids.create("user", "SEQUENCE")
    segments = ids.segment_allocator("user", 20)
    batches = ids.batch_allocator("user", 20, 3600)

    def take():
        for _ in range(50):
            print(ids.next("user"), segments.next(), batches.next())

    gevent.joinall([gevent.spawn(take) for _ in range(10)], raise_error=True)


main()
