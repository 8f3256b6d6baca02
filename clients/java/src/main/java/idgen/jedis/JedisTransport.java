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
            throw new IllegalArgumentException("this client moves a name to another database when one fails, where its "
                    + "IDs could start again: give idgen a client of one server, of Sentinel or of a cluster");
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

    /** For each call, since a client can get its prefix at any time. */
    private String keyOf(String name) {
        String prefixed = SafeEncoder.encode(commands.get(name).getArguments().get(1).getRaw());
        if (prefix == null && !prefixed.equals(name)) {
            throw new IllegalStateException("this client has a key prefix. Pass KeyPrefix.IGNORE to keep your names "
                    + "so far, or KeyPrefix.APPLY to put it before them, which makes new generators");
        }
        return prefix == KeyPrefix.APPLY ? prefixed : name;
    }

    /** Jedis shows its prefix only in the commands that it builds, and has no public way to them. */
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
