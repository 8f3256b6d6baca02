// The three kinds of connection with node-redis.
import { createClient, createCluster, createSentinel } from "redis";

/**
 * @param {string} mode server, sentinel or cluster
 * @param {number} port
 * @param {string} [keyPrefix]
 */
export function connect(mode, port, keyPrefix) {
  const [host, log] = ["127.0.0.1", (/** @type {Error} */ error) => console.error(error.message)];
  if (mode === "cluster") {
    // With the offline queue, a call would wait for a dead primary.
    const defaults = { disableOfflineQueue: true };
    const cluster = createCluster({ rootNodes: [{ socket: { host, port } }], defaults, keyPrefix });
    return cluster.on("error", log).connect();
  }
  if (mode === "sentinel") {
    return createSentinel({ name: "ids", sentinelRootNodes: [{ host, port }], keyPrefix }).on("error", log).connect();
  }
  return createClient({ socket: { host, port }, keyPrefix }).on("error", log).connect();
}
