package idgen;

import java.io.IOException;
import java.time.Duration;
import java.util.Objects;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import java.util.concurrent.locks.LockSupport;
import java.util.regex.Pattern;
import java.util.stream.Stream;

/** Repeats a call after a temporary error, and converts the other errors. */
final class Retry {
    static final Duration PATIENCE = Duration.ofSeconds(30);
    static final ExecutorService THREADS = Executors.newCachedThreadPool(task -> {
        var thread = new Thread(task, "idgen");
        thread.setDaemon(true);
        return thread;
    });
    private static final long PAUSE_NANOS = TimeUnit.MILLISECONDS.toNanos(50);
    private static final Pattern PASSING_REPLY =
            Pattern.compile("\\b(TRYAGAIN|READONLY|LOADING|CLUSTERDOWN|MASTERDOWN|UNBLOCKED)\\b");
    /**
     * Replies that a repeat would not cure. They are checked first, because they may quote the application's own text,
     * which could contain a word such as TRYAGAIN.
     */
    private static final Pattern LASTING_REPLY =
            Pattern.compile("(ERR|EXHAUSTED|WRONGPASS|NOAUTH|NOPERM|MISCONF|BUSY) ");
    // Errors are matched by their class names, so that this class depends on no Redis client.
    private static final Pattern PASSING_CLASS = Pattern.compile("Connection|Timeout|ClusterOperation");

    private Retry() {}

    /** If {@code patience} is zero, there is one attempt, to which only the Redis client's own timeouts apply. */
    static <T> T repeat(Callable<T> call, Duration patience, boolean repeats) {
        long start = System.nanoTime();
        long patienceNanos = TimeUnit.NANOSECONDS.convert(patience);
        RuntimeException last = null;
        while (true) {
            // A blocked read of a socket cannot be interrupted. So the attempt runs on another thread, and this thread
            // can stop waiting at the deadline.
            Future<T> reply = THREADS.submit(call);
            try {
                long left = patienceNanos - (System.nanoTime() - start);
                return patienceNanos > 0 ? reply.get(left, TimeUnit.NANOSECONDS) : reply.get();
            } catch (ExecutionException failure) {
                last = passing(failure.getCause());
            } catch (TimeoutException | InterruptedException end) {
                reply.cancel(false);
                if (end instanceof InterruptedException) {
                    Thread.currentThread().interrupt();
                }
                throw last == null ? new UnavailableException("no reply in " + patience, end) : unavailable(last);
            }
            if (!repeats || System.nanoTime() - start + PAUSE_NANOS >= patienceNanos) {
                throw unavailable(last);
            }
            LockSupport.parkNanos(PAUSE_NANOS);
        }
    }

    /** Returns the error if it is temporary, and otherwise throws it. */
    private static RuntimeException passing(Throwable failure) {
        if (failure instanceof Error error) {
            throw error;
        }
        var error = (RuntimeException) failure;
        if (reply(error).startsWith("EXHAUSTED ")) {
            throw new ExhaustedException(reply(error), error);
        }
        if (!mayPass(error)) {
            throw error;
        }
        return error;
    }

    private static UnavailableException unavailable(RuntimeException error) {
        return new UnavailableException(reply(error), error);
    }

    private static String reply(Throwable error) {
        return messages(error).reduce((outer, inner) -> inner).orElse("");
    }

    private static boolean mayPass(Throwable error) {
        return messages(error).noneMatch(message -> LASTING_REPLY.matcher(message).lookingAt())
                && (messages(error).anyMatch(PASSING_REPLY.asPredicate()) || causes(error).anyMatch(Retry::isBreak));
    }

    private static boolean isBreak(Throwable error) {
        return error instanceof IOException || PASSING_CLASS.matcher(error.getClass().getSimpleName()).find();
    }

    /** Spring wraps the server's reply in a chain of causes. */
    private static Stream<Throwable> causes(Throwable error) {
        return Stream.iterate(error, Objects::nonNull, Throwable::getCause);
    }

    private static Stream<String> messages(Throwable error) {
        return causes(error).map(Throwable::getMessage).filter(Objects::nonNull);
    }
}
