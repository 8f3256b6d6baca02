import idgen.Allocator;
import idgen.ExhaustedException;
import idgen.Idgen;
import idgen.Segments;
import idgen.Transport;
import idgen.UnavailableException;
import idgen.jedis.JedisTransport;
import idgen.spring.LettuceTransport;
import java.time.Duration;
import java.time.LocalDate;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Scanner;
import java.util.concurrent.CompletableFuture;
import java.util.function.Function;
import java.util.function.Supplier;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.LongStream;
import java.util.stream.Stream;
import org.springframework.data.redis.connection.RedisStandaloneConfiguration;
import org.springframework.data.redis.connection.lettuce.LettuceClientConfiguration;
import org.springframework.data.redis.connection.lettuce.LettuceConnectionFactory;
import org.springframework.data.redis.core.StringRedisTemplate;
import redis.clients.jedis.DefaultJedisClientConfig;
import redis.clients.jedis.RedisClient;
import redis.clients.jedis.UnifiedJedis;
import redis.clients.jedis.util.PrefixedKeyArgumentPreProcessor;

/** The driver for Java: Drive jedis|spring MODE PORT. programs.rs has the protocol. */
public record Drive(Transport transport, Function<String, List<String>> rawSegment) {
    static final Map<String, Allocator> AGING = new HashMap<>();
    static String[] arguments;

    public static void main(String[] args) {
        arguments = args;
        int port = Integer.parseInt(args[2]);
        boolean isUntimed = args[1].equals("untimed");
        if (args[0].equals("jedis")) {
            var jedis = isUntimed ? untimedJedis(port) : JedisExample.connect(args[1], port);
            new Drive(new JedisTransport(jedis), name -> JedisExample.segment(jedis, name, 100)).serve();
        } else {
            var factory = isUntimed ? untimedLettuce(port) : SpringExample.connect(args[1], port);
            var redis = new StringRedisTemplate(factory);
            new Drive(new LettuceTransport(factory), name -> SpringExample.segment(redis, name, 100)).serve();
        }
    }

    static UnifiedJedis untimedJedis(int port) {
        var config = DefaultJedisClientConfig.builder().socketTimeoutMillis(0).build();
        return RedisClient.builder().hostAndPort("127.0.0.1", port).clientConfig(config).build();
    }

    static LettuceConnectionFactory untimedLettuce(int port) {
        var config = LettuceClientConfiguration.builder().commandTimeout(Duration.ofDays(1)).build();
        var factory = new LettuceConnectionFactory(new RedisStandaloneConfiguration("127.0.0.1", port), config);
        factory.afterPropertiesSet();
        return factory;
    }

    void serve() {
        for (var input = new Scanner(System.in); input.hasNextLine();) {
            String[] words = input.nextLine().split("\t");
            try {
                String[] rest = Arrays.copyOfRange(words, 2, words.length);
                System.out.println(run(new Idgen(transport), words[0], words[1], rest));
            } catch (ExhaustedException error) {
                System.out.println("error exhausted " + error.getMessage());
            } catch (UnavailableException error) {
                System.out.println("error unavailable " + error.getMessage());
            } catch (RuntimeException error) {
                System.out.println("error other " + error + " " + error.getCause());
            }
        }
    }

    Object run(Idgen ids, String verb, String name, String[] rest) {
        return switch (verb) {
            case "create" -> {
                ids.create(name, rest);
                yield "";
            }
            case "next" -> ids.next(name, rest);
            case "text" -> ids.nextText(name, rest);
            case "segment" -> {
                var segment = ids.segment(name, 100, rest);
                yield segment.first() + " " + segment.last();
            }
            case "peek" -> ids.peek(name, rest);
            case "decode" -> {
                var parts = ids.decode(name, rest[0]);
                String time = parts.time().map(at -> Long.toString(at.toEpochMilli())).orElse("-");
                yield time + " " + parts.node().map(Object::toString).orElse("-") + " " + parts.seq();
            }
            case "literal" -> Idgen.literal(name);
            case "impatient" -> new Idgen(transport, Duration.ofMillis(Long.parseLong(rest[0]))).next(name);
            case "advance" -> {
                ids.advance(name, rest[0]);
                yield "";
            }
            case "count" -> rest.length == 0 ? ids.count(name) : ids.count(name, LocalDate.parse(rest[0]));
            case "drop" -> ids.drop(name) ? 1 : 0;
            case "prefixed" -> {
                var jedis = JedisExample.connect(arguments[1], Integer.parseInt(arguments[2]));
                jedis.setKeyArgumentPreProcessor(new PrefixedKeyArgumentPreProcessor("app:"));
                var prefix = rest.length == 0 ? null : JedisTransport.KeyPrefix.valueOf(rest[0].toUpperCase());
                yield new Idgen(new JedisTransport(jedis, prefix)).next(name, "SEQUENCE");
            }
            case "allocate" -> together(ids.segmentAllocator(name, 100, rest)::next);
            case "batch" -> together(ids.batchAllocator(name, 100, Duration.ofHours(1), rest)::next);
            case "with-node" -> together(new Segments(() -> rawSegment.apply(name), 100, 7)::nextId);
            case "node" ->
                run(ids.withNode(Long.parseLong(rest[0])), rest[1], name, Arrays.copyOfRange(rest, 2, rest.length));
            case "crowd" -> crowd(rest[0].equals("segment")
                    ? ids.segmentAllocator(name, Long.parseLong(rest[1]))
                    : ids.batchAllocator(name, Integer.parseInt(rest[1]), Duration.ofHours(1)));
            case "thread" ->
                new Idgen((command, key, args) -> List.of(Thread.currentThread().getName())).nextText(name);
            case "aging" -> {
                var age = Duration.ofMillis(Long.parseLong(rest[0]));
                yield AGING.computeIfAbsent(name, it -> ids.batchAllocator(it, 2, age)).next();
            }
            default -> throw new IllegalArgumentException(verb);
        };
    }

    static String crowd(Allocator allocator) {
        Supplier<long[]> caller = () -> LongStream.generate(allocator::next).limit(5000).toArray();
        var callers = Stream.generate(() -> CompletableFuture.supplyAsync(caller, task -> new Thread(task).start()));
        return callers.limit(8).toList().stream()
                .map(ids -> Arrays.toString(ids.join()).replaceAll("[^0-9 ]", "") + ",")
                .collect(Collectors.joining());
    }

    static String together(Supplier<Object> take) {
        var ids = IntStream.range(0, 280).parallel().mapToObj(index -> take.get().toString());
        return ids.collect(Collectors.joining(" "));
    }
}
