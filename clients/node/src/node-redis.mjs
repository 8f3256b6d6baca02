/**
 * For a client, pool, cluster or Sentinel of node-redis, which each take a raw command in their own way.
 * @param {{ sendCommand: (...args: any[]) => Promise<any>, _keyPrefix?: string | Buffer }} client
 * @param {{ keyPrefix?: "apply" | "ignore" }} options whether the client's `keyPrefix` goes before a name
 * @returns {import("./index.mjs").Send}
 */
export function fromNodeRedis(client, { keyPrefix } = {}) {
  // Only a client from createMultiDbClient has this member.
  if ("_mgr" in client) {
    throw new TypeError(
      "this client moves a name to another database when one fails, where its IDs could start again: " +
        "give idgen a client of one server, of Sentinel or of a cluster",
    );
  }
  // A client, a pool, a cluster and a Sentinel share no public way to their prefix.
  const own = String(client._keyPrefix ?? "");
  if (own && keyPrefix !== "apply" && keyPrefix !== "ignore") {
    throw new TypeError(
      `this client has the keyPrefix "${own}". Pass { keyPrefix: "ignore" } to keep the names that you have used so far, ` +
        `or { keyPrefix: "apply" } to put it before them, which makes new generators`,
    );
  }
  const prefix = keyPrefix === "apply" ? own : "";
  return (command, name, ...args) => {
    const words = [command, prefix + name, ...args];
    if ("masters" in client) return client.sendCommand(words[1], false, words);
    return "getMasterNode" in client ? client.sendCommand(false, words) : client.sendCommand(words);
  };
}
