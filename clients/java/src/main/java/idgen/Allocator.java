package idgen;

import java.time.Duration;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Executor;
import java.util.concurrent.Executors;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.Supplier;

/**
 * Hands out IDs from memory, and fetches more in the background when half of them are used. It is safe for any number
 * of threads.
 */
public final class Allocator {
    /** The IDs of one fetch. They are in {@code list}, or else they are the numbers from {@code first} on. */
    static final class Batch {
        private final long[] list;
        private final long first;
        private final long size;
        /** Each caller gets an index of its own by adding 1. The count goes past the size when the batch is used up. */
        private final AtomicLong taken = new AtomicLong();
        /** The age counts from the request, because the reply may lie unread for a long time. */
        private long askedNanos;

        private Batch(long[] list, long first, long size) {
            this.list = list;
            this.first = first;
            this.size = size;
        }

        static Batch of(long... ids) {
            return new Batch(ids, 0, ids.length);
        }

        static Batch consecutive(long step, long first, long last) {
            if (last - first + 1 != step) {
                throw new IllegalStateException(
                        "the generator must have INCREMENT 1, and its segments must have the allocator's step");
            }
            return new Batch(null, first, step);
        }
    }

    private static final long NEVER_EXPIRES = Long.MAX_VALUE;
    private static final Executor THREADS = Executors.newCachedThreadPool(task -> {
        var thread = new Thread(task, "idgen");
        thread.setDaemon(true);
        return thread;
    });

    private final Supplier<Batch> fetch;
    private final long maxAgeNanos;
    /** Callers take IDs from the current batch with no lock. Replacing the batch needs the lock. */
    private volatile Batch current = Batch.of();
    private CompletableFuture<Batch> ahead;

    /** {@code maxAge} is null if the IDs never expire. */
    Allocator(Supplier<Batch> fetch, Duration maxAge) {
        if (maxAge != null && maxAge.isNegative()) {
            throw new IllegalArgumentException("the age must be 0 or more, not " + maxAge);
        }
        this.fetch = fetch;
        this.maxAgeNanos = maxAge == null ? NEVER_EXPIRES : TimeUnit.NANOSECONDS.convert(maxAge);
    }

    /** Returns one ID. Waits only if the IDs in memory are used up or too old, and the next fetch has not finished. */
    public long next() {
        boolean ages = maxAgeNanos != NEVER_EXPIRES;
        long beganNanos = ages ? System.nanoTime() : 0;
        while (true) {
            Batch batch = current;
            if (!ages || beganNanos - batch.askedNanos <= maxAgeNanos) {
                long index = batch.taken.getAndIncrement();
                if (index < batch.size) {
                    if (index == (batch.size - 1) / 2) {
                        fetchAfter(batch);
                    }
                    return batch.list == null ? batch.first + index : batch.list[(int) index];
                }
            }
            CompletableFuture<Batch> pending = replace(batch);
            if (pending != null) {
                await(pending);
            }
        }
    }

    /** Starts to fetch the batch that follows this one, unless another caller has already done so. */
    private synchronized void fetchAfter(Batch batch) {
        if (current == batch && ahead == null) {
            start();
        }
    }

    /**
     * Makes the next batch current in place of {@code old}, and returns null. If that batch has not arrived, returns
     * the fetch to wait for.
     */
    private synchronized CompletableFuture<Batch> replace(Batch old) {
        if (current != old) {
            return null;
        }
        if (ahead == null || ahead.isCompletedExceptionally()) {
            start();
        } else if (ahead.isDone()) {
            current = await(ahead);
            ahead = null;
        }
        return ahead;
    }

    private void start() {
        long askedNanos = System.nanoTime();
        Supplier<Batch> dated = () -> {
            Batch fetched = fetch.get();
            fetched.askedNanos = askedNanos;
            return fetched;
        };
        ahead = CompletableFuture.supplyAsync(dated, THREADS);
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
