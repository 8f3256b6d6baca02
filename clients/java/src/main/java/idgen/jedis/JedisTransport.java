package idgen.jedis;

import idgen.Transport;
import java.util.List;
import redis.clients.jedis.BuilderFactory;
import redis.clients.jedis.ClusterCommandArguments;
import redis.clients.jedis.CommandArguments;
import redis.clients.jedis.CommandObject;
import redis.clients.jedis.UnifiedJedis;
import redis.clients.jedis.util.SafeEncoder;

/** For a RedisClient, a RedisSentinelClient or a RedisClusterClient. */
public record JedisTransport(UnifiedJedis jedis) implements Transport {
    @Override
    public List<?> send(String command, String key, List<String> args) {
        // It routes by the key in a cluster, and serves the other clients too.
        CommandArguments words = new ClusterCommandArguments(() -> SafeEncoder.encode(command)).key(key);
        Object reply = jedis.executeCommand(new CommandObject<>(words.addObjects(args), BuilderFactory.RAW_OBJECT));
        return reply instanceof List<?> items ? items : List.of(reply);
    }
}
