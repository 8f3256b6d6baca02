// The three kinds of connection with ioredis.
import { Cluster, Redis } from "ioredis";

/**
 * @param {string} mode server, sentinel or cluster
 * @param {number} port
 * @param {string} [keyPrefix]
 */
export function connect(mode, port, keyPrefix) {
  const address = { host: "127.0.0.1", port };
  if (mode === "cluster") return new Cluster([address], { keyPrefix });
  return new Redis(mode === "sentinel" ? { sentinels: [address], name: "ids", keyPrefix } : { ...address, keyPrefix });
}
