package idgen;

import java.io.IOException;
import java.time.Duration;
import java.util.Objects;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;
import java.util.function.Function;
import java.util.regex.Pattern;
import java.util.stream.Stream;

/** Repeats a call after a temporary error, and converts the other errors. */
final class Retry {
    static final Duration PATIENCE = Duration.ofSeconds(30);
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

    /**
     * Makes each attempt on the caller's thread, and gives it the time that is left. If {@code patience} is zero, there
     * is one attempt, to which only the Redis client's own timeouts apply.
     */
    static <T> T repeat(Function<Duration, T> attempt, Duration patience, boolean repeats) {
        long start = System.nanoTime();
        long patienceNanos = TimeUnit.NANOSECONDS.convert(patience);
        long leftNanos = patienceNanos > 0 ? patienceNanos : Long.MAX_VALUE;
        RuntimeException last = null;
        while (true) {
            try {
                return attempt.apply(Duration.ofNanos(leftNanos));
            } catch (RuntimeException error) {
                if (Thread.currentThread().isInterrupted()) {
                    throw unavailable(error);
                }
                throwUnlessTemporary(error);
                // If the deadline has cut this attempt short, the error before it says more.
                if (last == null || System.nanoTime() - start < patienceNanos) {
                    last = error;
                }
            }
            if (!repeats || System.nanoTime() - start + PAUSE_NANOS >= patienceNanos) {
                throw unavailable(last);
            }
            LockSupport.parkNanos(PAUSE_NANOS);
            leftNanos = Math.max(patienceNanos - (System.nanoTime() - start), 1);
        }
    }

    private static void throwUnlessTemporary(RuntimeException error) {
        if (reply(error).startsWith("EXHAUSTED ")) {
            throw new ExhaustedException(reply(error), error);
        }
        if (!mayPass(error)) {
            throw error;
        }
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
