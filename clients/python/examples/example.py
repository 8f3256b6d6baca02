"""IDs with redis-py. Usage: example.py server|sentinel|cluster PORT"""

import sys

from redis import Redis, RedisCluster, Sentinel

from idgen import Idgen, literal


def connect(mode: str, port: int) -> Redis | RedisCluster:
    if mode == "sentinel":
        sentinel = Sentinel([("127.0.0.1", port)], decode_responses=True)
        primary: Redis = sentinel.master_for("ids")
        return primary
    if mode == "cluster":
        return RedisCluster("127.0.0.1", port, decode_responses=True)
    return Redis("127.0.0.1", port, decode_responses=True)


if __name__ == "__main__":
    client = connect(sys.argv[1], int(sys.argv[2]))
    ids = Idgen(client)
    order_id = ids.next("order")
    users = ids.segment_allocator("user", 500)
    user_id = users.next()
    template = literal("Acme {EU}") + "-{seq:6}"
    invoice = ids.next_text("invoice:acme", "SEQUENCE", "FORMAT", template)
    print(order_id, user_id, invoice)
