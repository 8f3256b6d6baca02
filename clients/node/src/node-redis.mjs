/**
 * For a client, pool, cluster or Sentinel of node-redis, which each take a raw command in their own way.
 * Their `keyPrefix` does not reach such a command.
 * @param {{ sendCommand: (...args: any[]) => Promise<any> }} client
 * @returns {import("./index.mjs").Send}
 */
export function fromNodeRedis(client) {
  if ("masters" in client) return (...command) => client.sendCommand(command[1], false, command);
  if ("getMasterNode" in client) return (...command) => client.sendCommand(false, command);
  return (...command) => client.sendCommand(command);
}
