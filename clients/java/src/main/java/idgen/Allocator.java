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
        private final long arrivedNanos = System.nanoTime();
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
        this.fetch = fetch;
        this.maxAge = maxAge;
    }

    /** Waits only when the IDs are used up or too old, and more have not come. */
    public long next() {
        // What the caller has waited for is never too old.
        Batch awaited = null;
        while (true) {
            CompletableFuture<Batch> pending;
            synchronized (this) {
                if (batch.taken < batch.size && (batch == awaited || isFresh())) {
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
            awaited = await(pending);
        }
    }

    private boolean isFresh() {
        return maxAge == null || System.nanoTime() - batch.arrivedNanos < maxAge.toNanos();
    }

    private void start() {
        ahead = CompletableFuture.supplyAsync(fetch, task -> {
            var thread = new Thread(task, "idgen-fetch");
            thread.setDaemon(true);
            thread.start();
        });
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
