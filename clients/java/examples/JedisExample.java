import idgen.Allocator;
import idgen.Idgen;
import idgen.jedis.JedisTransport;
import java.util.List;
import java.util.Set;
import redis.clients.jedis.BuilderFactory;
import redis.clients.jedis.HostAndPort;
import redis.clients.jedis.RedisClient;
import redis.clients.jedis.RedisClusterClient;
import redis.clients.jedis.RedisSentinelClient;
import redis.clients.jedis.UnifiedJedis;
import redis.clients.jedis.util.SafeEncoder;

/** IDs with Jedis. Arguments: [server|sentinel|cluster] PORT */
public final class JedisExample {
    static UnifiedJedis connect(String mode, int port) {
        var address = new HostAndPort("127.0.0.1", port);
        return switch (mode) {
            case "sentinel" -> RedisSentinelClient.builder().masterName("ids").sentinels(Set.of(address)).build();
            case "cluster" -> RedisClusterClient.create(address);
            default -> RedisClient.create(address);
        };
    }

    public static void main(String[] args) {
        try (var jedis = connect(args[0], Integer.parseInt(args[args.length - 1]))) {
            var ids = new Idgen(new JedisTransport(jedis));
            long orderId = ids.next("order");
            Allocator users = ids.segmentAllocator("user", 500);
            long userId = users.next();
            String template = Idgen.literal("Acme {EU}") + "-{seq:6}";
            String invoice = ids.nextText("invoice:acme", "SEQUENCE", "FORMAT", template);
            System.out.println(orderId + " " + userId + " " + invoice);
        }
    }

    /** Without the package. The first argument routes the command in a cluster. */
    static List<String> segment(UnifiedJedis jedis, String name, long step) {
        Object ends = jedis.sendCommand(name, () -> SafeEncoder.encode("IDGEN.SEGMENT"), name, Long.toString(step));
        return BuilderFactory.STRING_LIST.build(ends);
    }
}
