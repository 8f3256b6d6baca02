import static java.nio.charset.StandardCharsets.UTF_8;

import org.springframework.data.redis.connection.RedisStandaloneConfiguration;
import org.springframework.data.redis.connection.jedis.JedisConnectionFactory;
import org.springframework.data.redis.core.RedisCallback;
import org.springframework.data.redis.core.StringRedisTemplate;

/** An ID through Spring's StringRedisTemplate. The argument is the server's port. */
public final class SpringExample {
    static long next(StringRedisTemplate redis, String name) {
        RedisCallback<byte[]> command = connection -> (byte[]) connection.execute("IDGEN.NEXT", name.getBytes(UTF_8));
        return Long.parseLong(new String(redis.execute(command), UTF_8));
    }

    public static void main(String[] args) {
        // In an application, Spring Boot makes the factory and the template.
        var server = new RedisStandaloneConfiguration("127.0.0.1", Integer.parseInt(args[0]));
        var factory = new JedisConnectionFactory(server);
        factory.afterPropertiesSet();
        System.out.println(next(new StringRedisTemplate(factory), "order"));
        factory.destroy();
    }
}
