import { Command } from "ioredis";

/**
 * Adapts an ioredis client for `Idgen`. ioredis does not know which argument of a module's command is the key. So its
 * own `call` would ignore `keyPrefix`, and in a cluster would go to any node.
 * @param {import("ioredis").Redis | import("ioredis").Cluster} client
 * @returns {import("./index.mjs").Send}
 */
export function fromIoredis(client) {
  return async (name, key, ...args) => {
    const prefixed = (client.options.keyPrefix ?? "") + key;
    const command = new Command(name, [prefixed, ...args], { replyEncoding: "utf8" });
    command.getKeys = () => [prefixed];
    const fail = command.reject;
    const reply = client.sendCommand(command);
    // After TRYAGAIN, a Cluster would try other nodes, and end with their MOVED in place of the server's error.
    const redirect = command.reject;
    command.reject = (error) => (error.message.startsWith("TRYAGAIN") ? fail : redirect).call(command, error);
    return reply;
  };
}
