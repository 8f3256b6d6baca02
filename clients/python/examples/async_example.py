"""IDs with redis-py's asyncio. Usage: async_example.py server|sentinel|cluster PORT"""

import asyncio
import sys

from redis.asyncio import Redis, RedisCluster, Sentinel

from idgen import AsyncIdgen, literal


def connect(mode: str, port: int) -> Redis | RedisCluster:
    if mode == "sentinel":
        sentinel = Sentinel([("127.0.0.1", port)], decode_responses=True)
        primary: Redis = sentinel.master_for("ids")
        return primary
    if mode == "cluster":
        return RedisCluster("127.0.0.1", port, decode_responses=True)
    return Redis(host="127.0.0.1", port=port, decode_responses=True)


async def main() -> None:
    client = connect(sys.argv[1], int(sys.argv[2]))
    ids = AsyncIdgen(client)
    order_id = await ids.next("order")
    user_id = await ids.segment_allocator("user", 500).next()
    template = literal("Acme {EU}") + "-{seq:6}"
    invoice = await ids.next_text("invoice:acme", "SEQUENCE", "FORMAT", template)
    print(order_id, user_id, invoice)
    await client.aclose()


if __name__ == "__main__":
    asyncio.run(main())
