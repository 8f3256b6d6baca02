package idgen;

import java.time.Duration;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutionException;
import java.util.function.LongUnaryOperator;
import java.util.function.Supplier;

/**
 * Hands out IDs from memory, and fetches more in the background when half of them are used. It is safe for any number
 * of threads.
 */
public final class Allocator {
    static final class Batch {
        private final long size;
        private final LongUnaryOperator at;
        /** The age counts from the request, because the reply may lie unread for a long time. */
        private long askedNanos;
        private long taken;

        Batch(long size, LongUnaryOperator at) {
            this.size = size;
            this.at = at;
        }

        static Batch consecutive(long step, long first, long last) {
            if (last - first + 1 != step) {
                throw new IllegalStateException(
                        "the generator must have INCREMENT 1, and its segments must have the allocator's step");
            }
            return new Batch(step, index -> first + index);
        }
    }

    private final Supplier<Batch> fetch;
    /** Null if the IDs never expire. */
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

    /** Returns one ID. Waits only if the IDs in memory are used up or too old, and the next fetch has not finished. */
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
            throw new UnavailableException("the thread was interrupted while it waited for IDs", error);
        } catch (ExecutionException error) {
            throw error.getCause() instanceof RuntimeException cause ? cause : new IllegalStateException(error);
        }
    }
}
