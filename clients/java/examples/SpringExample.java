import static java.nio.charset.StandardCharsets.UTF_8;

import idgen.Idgen;
import idgen.spring.LettuceTransport;
import io.lettuce.core.cluster.ClusterClientOptions;
import io.lettuce.core.cluster.ClusterTopologyRefreshOptions;
import io.lettuce.core.codec.ByteArrayCodec;
import io.lettuce.core.output.ValueListOutput;
import java.time.Duration;
import java.util.List;
import java.util.Set;
import org.springframework.data.redis.connection.RedisClusterConfiguration;
import org.springframework.data.redis.connection.RedisConfiguration;
import org.springframework.data.redis.connection.RedisSentinelConfiguration;
import org.springframework.data.redis.connection.RedisStandaloneConfiguration;
import org.springframework.data.redis.connection.lettuce.LettuceClientConfiguration;
import org.springframework.data.redis.connection.lettuce.LettuceConnection;
import org.springframework.data.redis.connection.lettuce.LettuceConnectionFactory;
import org.springframework.data.redis.core.RedisCallback;
import org.springframework.data.redis.core.StringRedisTemplate;

/** IDs through Spring Data Redis and Lettuce. Arguments: [server|sentinel|cluster] PORT */
public final class SpringExample {
    /** In an application, Spring Boot makes the factory from its properties. */
    static LettuceConnectionFactory connect(String mode, int port) {
        Set<String> address = Set.of("127.0.0.1:" + port);
        RedisConfiguration servers = switch (mode) {
            case "sentinel" -> new RedisSentinelConfiguration("ids", address);
            case "cluster" -> new RedisClusterConfiguration(address);
            default -> new RedisStandaloneConfiguration("127.0.0.1", port);
        };
        // Without these two, a call waits a minute for a dead primary, and the next goes there again.
        var refresh = ClusterTopologyRefreshOptions.builder().enablePeriodicRefresh(Duration.ofSeconds(2)).build();
        var client = LettuceClientConfiguration.builder()
                .commandTimeout(Duration.ofSeconds(2))
                .clientOptions(ClusterClientOptions.builder().topologyRefreshOptions(refresh).build());
        var factory = new LettuceConnectionFactory(servers, client.build());
        factory.afterPropertiesSet();
        return factory;
    }

    public static void main(String[] args) {
        var factory = connect(args[0], Integer.parseInt(args[args.length - 1]));
        System.out.println(new Idgen(new LettuceTransport(factory)).next("order"));
        factory.destroy();
    }

    /** Without the package. This works with Spring's Jedis driver too. */
    static long next(StringRedisTemplate redis, String name) {
        RedisCallback<byte[]> command = connection -> (byte[]) connection.execute("IDGEN.NEXT", name.getBytes(UTF_8));
        return Long.parseLong(new String(redis.execute(command), UTF_8));
    }

    /** Spring reads an unknown command's reply as one string, so an array needs Lettuce's own output type. */
    static List<String> segment(StringRedisTemplate redis, String name, long step) {
        try (var connection = (LettuceConnection) redis.getRequiredConnectionFactory().getConnection()) {
            byte[][] args = {name.getBytes(UTF_8), Long.toString(step).getBytes(UTF_8)};
            var output = new ValueListOutput<>(ByteArrayCodec.INSTANCE);
            var ends = (List<?>) connection.execute("IDGEN.SEGMENT", output, args);
            return ends.stream().map(end -> new String((byte[]) end, UTF_8)).toList();
        }
    }
}
