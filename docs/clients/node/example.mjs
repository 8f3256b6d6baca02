// IDs with node-redis. Usage: node example.mjs PORT
import { createClient } from "redis";

const client = await createClient({ url: `redis://127.0.0.1:${process.argv[2]}` }).connect();

// Keep an ID as a string or a BigInt. A Number rounds it.
/** @type {string} */
const orderId = await client.sendCommand(["IDGEN.NEXT", "order"]);
/** @type {string[]} */
const segment = await client.sendCommand(["IDGEN.SEGMENT", "user", "500"]);
const [first, last] = segment.map(BigInt);

console.log(`${orderId} ${first} ${last}`);
await client.close();
