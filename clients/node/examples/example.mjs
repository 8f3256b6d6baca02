// IDs with node-redis. Usage: node example.mjs [server|sentinel|cluster] PORT
import { fromNodeRedis, Idgen, literal } from "redis-idgen";
import { connect } from "./with-node-redis.mjs";

const client = await connect(process.argv[2], Number(process.argv.at(-1)));

const ids = new Idgen(fromNodeRedis(client));
const orderId = await ids.next("order");
const users = ids.segmentAllocator("user", 500);
const userId = await users.next();
const template = literal("Acme {EU}") + "-{seq:6}";
const invoice = await ids.nextText("invoice:acme", "SEQUENCE", "FORMAT", template);

console.log(`${orderId} ${userId} ${invoice}`);
await client.close();
