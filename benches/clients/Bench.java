import idgen.Allocator;
import idgen.Idgen;
import idgen.jedis.JedisTransport;
import idgen.spring.LettuceTransport;
import java.time.Duration;
import java.util.Collections;
import java.util.HashMap;
import java.util.Scanner;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Executors;
import java.util.function.IntToLongFunction;
import java.util.function.LongSupplier;
import java.util.function.LongUnaryOperator;
import java.util.function.ToLongBiFunction;
import java.util.function.ToLongFunction;
import me.ahoo.cosid.segment.IdSegmentDistributor;
import me.ahoo.cosid.segment.SegmentChainId;
import org.springframework.data.redis.core.StringRedisTemplate;

/** Arguments: jedis|spring MODE PORT. benches/clients.rs describes the input and output. */
public record Bench(Idgen ids, ToLongFunction<String> incr, ToLongBiFunction<String, Long> incrBy) {
    static final int STEP = 100_000;
    /** The IDs are added up here, so that the compiler cannot leave their calculation out. */
    static volatile long sink;

    /** Gives CosId its segments by INCRBY. */
    record Distributor(String getNamespace, String getName, long getStep, LongUnaryOperator incrBy)
            implements IdSegmentDistributor {
        @Override
        public long nextMaxId(long step) {
            return incrBy.applyAsLong(step);
        }
    }

    public static void main(String[] args) throws InterruptedException, ExecutionException {
        int port = Integer.parseInt(args[2]);
        if (args[0].equals("jedis")) {
            var jedis = JedisExample.connect(args[1], port);
            new Bench(new Idgen(new JedisTransport(jedis)), jedis::incr, jedis::incrBy).serve();
        } else {
            var factory = SpringExample.connect(args[1], port);
            var values = new StringRedisTemplate(factory).opsForValue();
            new Bench(new Idgen(new LettuceTransport(factory)), values::increment, values::increment).serve();
        }
    }

    void serve() throws InterruptedException, ExecutionException {
        var threads = Executors.newCachedThreadPool();
        var made = new HashMap<String, IntToLongFunction>();
        for (var input = new Scanner(System.in); input.hasNext();) {
            String word = input.next();
            String key = input.next();
            int callers = input.nextInt();
            int callsPerLook = input.nextInt();
            long nanos = input.nextInt() * 1_000_000L;
            IntToLongFunction take = made.computeIfAbsent(word, it -> subject(it, key));
            long start = System.nanoTime();
            Callable<Long> caller = () -> countCalls(take, callsPerLook, start + nanos);
            long total = 0;
            for (var count : threads.invokeAll(Collections.nCopies(callers, caller))) {
                total += count.get();
            }
            System.out.println(total * 1e9 / (System.nanoTime() - start));
        }
        System.exit(0);
    }

    static long countCalls(IntToLongFunction take, int callsPerLook, long endNanos) {
        long count = 0;
        long sum = 0;
        for (; System.nanoTime() - endNanos < 0; count += callsPerLook) {
            sum += take.applyAsLong(callsPerLook);
        }
        sink = sum;
        return count;
    }

    /** A function that takes some IDs and adds them up. The two allocators have a loop each, so both are inlined. */
    IntToLongFunction subject(String word, String key) {
        return switch (word) {
            case "incr" -> onServer(() -> incr.applyAsLong(key));
            case "next" -> onServer(() -> ids.next(key));
            case "next-as" -> onServer(() -> ids.next(key, "SEQUENCE", "START", "1000"));
            case "batch" -> takeFrom(ids.batchAllocator(key, 1000, Duration.ofSeconds(1)));
            case "segment" -> takeFrom(ids.segmentAllocator(key, STEP));
            case "cosid" -> takeFrom(
                    new SegmentChainId(new Distributor("bench", key, STEP, step -> incrBy.applyAsLong(key, step))));
            default -> throw new IllegalArgumentException(word);
        };
    }

    static IntToLongFunction onServer(LongSupplier take) {
        return calls -> {
            long sum = 0;
            for (int call = 0; call < calls; call++) {
                sum += take.getAsLong();
            }
            return sum;
        };
    }

    static IntToLongFunction takeFrom(Allocator allocator) {
        return calls -> {
            long sum = 0;
            for (int call = 0; call < calls; call++) {
                sum += allocator.next();
            }
            return sum;
        };
    }

    static IntToLongFunction takeFrom(SegmentChainId chain) {
        return calls -> {
            long sum = 0;
            for (int call = 0; call < calls; call++) {
                sum += chain.generate();
            }
            return sum;
        };
    }
}
