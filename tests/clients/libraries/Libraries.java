import java.time.Duration;
import java.util.function.LongSupplier;
import org.redisson.Redisson;
import org.redisson.api.RedissonClient;
import org.redisson.config.Config;
import org.springframework.data.redis.connection.RedisStandaloneConfiguration;
import org.springframework.data.redis.connection.lettuce.LettuceClientConfiguration;
import org.springframework.data.redis.connection.lettuce.LettuceConnectionFactory;
import org.springframework.data.redis.core.RedisTemplate;
import org.springframework.data.redis.core.StringRedisTemplate;
import org.springframework.data.redis.support.atomic.RedisAtomicLong;

/**
 * Spring and Redisson, which know nothing of idgen. Each thread prints a label, and an ID or "error".
 * With several ports, only RIdGenerator runs, on each port.
 */
public final class Libraries {
    private static final int THREADS = 3;

    public static void main(String[] ports) {
        for (String port : ports) {
            blocks(redisson(port));
        }
        if (ports.length > 1) {
            return;
        }
        RedissonClient redisson = redisson(ports[0]);
        blocks(redisson);
        take("RAtomicLong", 1, redisson.getAtomicLong("id:redisson")::incrementAndGet);

        // Without this timeout, a transaction whose connection breaks waits for a minute.
        var client = LettuceClientConfiguration.builder().commandTimeout(Duration.ofSeconds(3)).build();
        var server = new RedisStandaloneConfiguration("127.0.0.1", Integer.parseInt(ports[0]));
        var factory = new LettuceConnectionFactory(server, client);
        factory.afterPropertiesSet();
        var strings = new StringRedisTemplate(factory);
        take("StringRedisTemplate", 1, () -> strings.opsForValue().increment("id:strings"));
        var plain = new RedisTemplate<Object, Object>();
        plain.setConnectionFactory(factory);
        plain.afterPropertiesSet();
        take("RedisTemplate", 1, () -> plain.opsForValue().increment("id:plain"));
        var atomic = new RedisAtomicLong("id:atomic", factory);
        // These increments come in bursts. The update below opens a connection, and succeeds only if the counter
        // stands still for that long.
        take("RedisAtomicLong", 3, 300, atomic::incrementAndGet);
        if (Boolean.getBoolean("updates")) {
            take("RedisAtomicLong/update", 1, () -> atomic.updateAndGet(number -> number + 1));
        }
    }

    private static RedissonClient redisson(String port) {
        var config = new Config();
        config.useSingleServer().setAddress("redis://127.0.0.1:" + port)
            .setConnectionMinimumIdleSize(2).setConnectionPoolSize(4);
        return Redisson.create(config);
    }

    private static void blocks(RedissonClient redisson) {
        var generator = redisson.getIdGenerator("id:blocks");
        generator.tryInit(1, 100);
        take("RIdGenerator", 50, generator::nextId);
    }

    private static void take(String label, int burst, LongSupplier next) {
        take(label, burst, 20, next);
    }

    private static void take(String label, int burst, int pauseMs, LongSupplier next) {
        for (int thread = 0; thread < THREADS; thread++) {
            new Thread(() -> {
                while (true) {
                    try {
                        Thread.sleep(pauseMs);
                        for (int id = 0; id < burst; id++) {
                            System.out.println(label + " " + next.getAsLong());
                        }
                    } catch (InterruptedException | RuntimeException e) {
                        System.out.println(label + " error");
                    }
                }
            }).start();
        }
    }
}
