package idgen.jedis;

import idgen.Transport;
import java.util.List;
import java.util.stream.Stream;
import redis.clients.jedis.CommandObjects;
import redis.clients.jedis.MultiDbClient;
import redis.clients.jedis.UnifiedJedis;
import redis.clients.jedis.util.SafeEncoder;

/** For a RedisClient, a RedisSentinelClient or a RedisClusterClient. */
public final class JedisTransport implements Transport {
    /** Whether the client's key prefix goes before a name. */
    public enum KeyPrefix { APPLY, IGNORE }

    private final UnifiedJedis jedis;
    private final KeyPrefix prefix;
    private final CommandObjects commands;

    /** For a client with no key prefix. */
    public JedisTransport(UnifiedJedis jedis) {
        this(jedis, null);
    }

    public JedisTransport(UnifiedJedis jedis, KeyPrefix prefix) {
        if (jedis instanceof MultiDbClient) {
            throw new IllegalArgumentException("this Redis client switches to another database when one fails, and the "
                    + "IDs could start again there. Give idgen a client for one server, for Sentinel or for a cluster");
        }
        this.jedis = jedis;
        this.prefix = prefix;
        this.commands = commandsOf(jedis);
        keyOf("name");
    }

    @Override
    public List<?> send(String command, String name, List<String> args) {
        String key = keyOf(name);
        String[] words = Stream.concat(Stream.of(key), args.stream()).toArray(String[]::new);
        Object reply = jedis.sendCommand(key, () -> SafeEncoder.encode(command), words);
        return reply instanceof List<?> items ? items : List.of(reply);
    }

    /** The prefix is looked up for each call, because a client can get a prefix at any time. */
    private String keyOf(String name) {
        String prefixed = SafeEncoder.encode(commands.get(name).getArguments().get(1).getRaw());
        if (prefix == null && !prefixed.equals(name)) {
            throw new IllegalStateException("this client has a key prefix. Pass KeyPrefix.IGNORE to keep using the "
                    + "generators without the prefix. Or pass KeyPrefix.APPLY to put the prefix before each name, "
                    + "which makes new generators");
        }
        return prefix == KeyPrefix.APPLY ? prefixed : name;
    }

    /** Jedis shows its key prefix only in the commands that it builds, and their builder is not public. */
    private static CommandObjects commandsOf(UnifiedJedis jedis) {
        try {
            var field = UnifiedJedis.class.getDeclaredField("commandObjects");
            field.setAccessible(true);
            return (CommandObjects) field.get(jedis);
        } catch (ReflectiveOperationException error) {
            throw new IllegalStateException("this release of Jedis is not supported", error);
        }
    }
}
