package idgen;

import java.time.Duration;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutionException;
import java.util.function.LongUnaryOperator;
import java.util.function.Supplier;

/** Hands out IDs from memory to any number of threads, and fetches more when half of them are used. */
public final class Allocator {
    static final class Batch {
        private final long size;
        private final LongUnaryOperator at;
        /** The age counts from the request, since a reply may lie unread for long. */
        private long askedNanos;
        private long taken;

        Batch(long size, LongUnaryOperator at) {
            this.size = size;
            this.at = at;
        }

        static Batch consecutive(long step, long first, long last) {
            if (last - first + 1 != step) {
                throw new IllegalStateException("the segment must have this step and INCREMENT 1");
            }
            return new Batch(step, index -> first + index);
        }
    }

    private final Supplier<Batch> fetch;
    /** Null for never. */
    private final Duration maxAge;
    private Batch batch = new Batch(0, index -> index);
    private CompletableFuture<Batch> ahead;

    Allocator(Supplier<Batch> fetch, Duration maxAge) {
        if (maxAge != null && maxAge.isNegative()) {
            throw new IllegalArgumentException("the age must be 0 or more, not " + maxAge);
        }
        this.fetch = fetch;
        this.maxAge = maxAge;
    }

    /** Waits only when the IDs are used up or too old, and more have not come. */
    public long next() {
        long beganNanos = maxAge == null ? 0 : System.nanoTime();
        while (true) {
            CompletableFuture<Batch> pending;
            synchronized (this) {
                if (batch.taken < batch.size && isFreshAt(beganNanos)) {
                    if (2 * ++batch.taken >= batch.size && ahead == null) {
                        start();
                    }
                    return batch.at.applyAsLong(batch.taken - 1);
                }
                if (ahead == null || ahead.isCompletedExceptionally()) {
                    start();
                } else if (ahead.isDone()) {
                    batch = await(ahead);
                    ahead = null;
                    continue;
                }
                pending = ahead;
            }
            await(pending);
        }
    }

    private boolean isFreshAt(long nanos) {
        return maxAge == null || Duration.ofNanos(nanos - batch.askedNanos).compareTo(maxAge) <= 0;
    }

    private void start() {
        long askedNanos = System.nanoTime();
        Supplier<Batch> dated = () -> {
            Batch fetched = fetch.get();
            fetched.askedNanos = askedNanos;
            return fetched;
        };
        ahead = CompletableFuture.supplyAsync(dated, Retry.THREADS);
    }

    private static Batch await(CompletableFuture<Batch> pending) {
        try {
            return pending.get();
        } catch (InterruptedException error) {
            Thread.currentThread().interrupt();
            throw new UnavailableException("interrupted while IDs were fetched", error);
        } catch (ExecutionException error) {
            throw error.getCause() instanceof RuntimeException cause ? cause : new IllegalStateException(error);
        }
    }
}
