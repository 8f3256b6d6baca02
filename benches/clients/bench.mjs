// Usage: bench.mjs node-redis|ioredis MODE PORT. benches/clients.rs describes the input and output.
import { randomUUID } from "node:crypto";
import { createInterface } from "node:readline";
import { fromNodeRedis, Idgen } from "redis-idgen";
import { fromIoredis } from "redis-idgen/ioredis";

const [library, mode, port] = process.argv.slice(2);
const client = await (await import(`./with-${library}.mjs`)).connect(mode, Number(port));
const ids = new Idgen(library === "ioredis" ? fromIoredis(client) : fromNodeRedis(client));

const takeFrom = (allocator) => () => allocator.next();
const subjects = {
  incr: (key) => () => client.incr(key),
  next: (key) => () => ids.next(key),
  "next-as": (key) => () => ids.next(key, "SEQUENCE", "START", 1000),
  batch: (key) => takeFrom(ids.batchAllocator(key, 1000, 1000)),
  segment: (key) => takeFrom(ids.segmentAllocator(key, 100_000)),
  uuid: () => randomUUID,
};

async function countCalls(take, callsPerLook, end) {
  let count = 0;
  for (; performance.now() < end; count += callsPerLook) {
    if (take === randomUUID) for (let call = 0; call < callsPerLook; call++) take();
    else for (let call = 0; call < callsPerLook; call++) await take();
  }
  return count;
}

const made = {};
for await (const line of createInterface({ input: process.stdin })) {
  const [word, key, ...numbers] = line.split("\t");
  const [callers, callsPerLook, milliseconds] = numbers.map(Number);
  const [take, start] = [(made[word] ??= subjects[word](key)), performance.now()];
  const counts = await Promise.all(Array.from({ length: callers }, () => countCalls(take, callsPerLook, start + milliseconds)));
  console.log(String((1000 * counts.reduce((sum, count) => sum + count)) / (performance.now() - start)));
}
