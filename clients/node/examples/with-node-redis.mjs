// The three kinds of connection with node-redis.
import { createClient, createCluster, createSentinel } from "redis";
import { fromNodeRedis } from "redis-idgen";

/**
 * @param {string} mode server, sentinel or cluster
 * @param {number} port
 */
export async function connect(mode, port) {
  const client = await open(mode, port);
  return { client, send: fromNodeRedis(client), close: () => client.close() };
}

/**
 * @param {string} mode
 * @param {number} port
 */
function open(mode, port) {
  const [host, log] = ["127.0.0.1", (/** @type {Error} */ error) => console.error(error.message)];
  if (mode === "cluster") {
    // With the queue, a call would wait for a dead primary.
    const cluster = createCluster({ rootNodes: [{ socket: { host, port } }], defaults: { disableOfflineQueue: true } });
    return cluster.on("error", log).connect();
  }
  if (mode === "sentinel") {
    return createSentinel({ name: "ids", sentinelRootNodes: [{ host, port }] }).on("error", log).connect();
  }
  return createClient({ socket: { host, port } }).on("error", log).connect();
}
