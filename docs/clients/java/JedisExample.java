import java.util.List;
import redis.clients.jedis.BuilderFactory;
import redis.clients.jedis.CommandArguments;
import redis.clients.jedis.CommandObject;
import redis.clients.jedis.RedisClient;
import redis.clients.jedis.UnifiedJedis;
import redis.clients.jedis.util.SafeEncoder;

/** IDs with Jedis. The argument is the server's port. */
public final class JedisExample {
    static long next(UnifiedJedis jedis, String name) {
        var command = new CommandArguments(() -> SafeEncoder.encode("IDGEN.NEXT")).key(name);
        return Long.parseLong(jedis.executeCommand(new CommandObject<>(command, BuilderFactory.STRING)));
    }

    static List<String> segment(UnifiedJedis jedis, String name, long step) {
        var command = new CommandArguments(() -> SafeEncoder.encode("IDGEN.SEGMENT")).key(name).add(step);
        return jedis.executeCommand(new CommandObject<>(command, BuilderFactory.STRING_LIST));
    }

    public static void main(String[] args) {
        try (var jedis = RedisClient.create("127.0.0.1", Integer.parseInt(args[0]))) {
            var users = new Segments(() -> segment(jedis, "user", 500), 500, 7);
            System.out.println(next(jedis, "order") + " " + users.nextId() + " " + users.nextId());
        }
    }
}
