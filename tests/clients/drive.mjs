// The driver for Node: drive.mjs node-redis|ioredis MODE PORT. programs.rs has the protocol.
import { createInterface } from "node:readline";
import { ExhaustedError, fromNodeRedis, Idgen, literal, UnavailableError } from "redis-idgen";
import { fromIoredis } from "redis-idgen/ioredis";
import * as ioredis from "./with-ioredis.mjs";
import * as nodeRedis from "./with-node-redis.mjs";

const [library, mode, port] = process.argv.slice(2);
let send;
if (library === "ioredis") {
  const client = ioredis.connect(mode, Number(port), "io").on("error", (error) => console.error(error.message));
  // The client has the key prefix "io", and every key of this driver begins with "io". So the driver cuts that off,
  // and the client must put it back.
  send = (command, name, ...args) => fromIoredis(client)(command, name.slice(2), ...args);
} else {
  send = fromNodeRedis(await nodeRedis.connect(mode, Number(port)));
}

let ids = new Idgen(send);
const aging = {};
const together = (allocator) => Promise.all(Array.from({ length: 280 }, () => allocator.next()));

const verbs = {
  create: (...args) => ids.create(...args),
  next: (...args) => ids.next(...args),
  text: (...args) => ids.nextText(...args),
  segment: (name, ...rest) => ids.segment(name, 100, ...rest),
  peek: (...args) => ids.peek(...args),
  decode: async (name, id) => {
    const { time, node, seq } = await ids.decode(name, id);
    return [time?.getTime() ?? "-", node ?? "-", seq];
  },
  literal,
  impatient: (name, ms) => new Idgen(send, Number(ms)).next(name),
  advance: (...args) => ids.advance(...args),
  count: (...args) => ids.count(...args),
  drop: async (name) => Number(await ids.drop(name)),
  moving: async () => fromNodeRedis((await import("redis")).createMultiDbClient({ databases: [{ options: { socket: { host: "127.0.0.1", port } } }] }).client),
  prefixed: async (name, keyPrefix) =>
    new Idgen(fromNodeRedis(await nodeRedis.connect(mode, Number(port), "app:"), { keyPrefix })).next(name, "SEQUENCE"),
  allocate: (name, ...rest) => together(ids.segmentAllocator(name, 100, ...rest)),
  batch: (name, ...rest) => together(ids.batchAllocator(name, 100, 3_600_000, ...rest)),
  "with-node": async (name) => {
    const [first] = await ids.segment(name, 400);
    return Array.from({ length: 280 }, (_, index) => `7_${Number(first) + index}`);
  },
  node: async (name, node, verb, ...rest) => {
    const plain = ids;
    ids = plain.withNode(Number(node));
    return verbs[verb](name, ...rest).finally(() => (ids = plain));
  },
  crowd: async (name, kind, size) => {
    const allocator = kind === "segment" ? ids.segmentAllocator(name, Number(size)) : ids.batchAllocator(name, Number(size), 3_600_000);
    const caller = async () => {
      const taken = [];
      while (taken.length < 5000) taken.push(await allocator.next());
      return `${taken.join(" ")},`;
    };
    return Promise.all(Array.from({ length: 8 }, caller));
  },
  aging: (name, ms) => (aging[name] ??= ids.batchAllocator(name, 2, Number(ms))).next(),
};

for await (const line of createInterface({ input: process.stdin })) {
  const [verb, ...args] = line.split("\t");
  try {
    console.log([await verbs[verb](...args)].flat().join(" "));
  } catch (error) {
    const kind = error instanceof ExhaustedError ? "exhausted" : error instanceof UnavailableError ? "unavailable" : "other";
    console.log("error", kind, error.message);
  }
}
