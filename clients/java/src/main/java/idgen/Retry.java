package idgen;

import java.io.IOException;
import java.time.Duration;
import java.util.Objects;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;
import java.util.function.Supplier;
import java.util.regex.Pattern;
import java.util.stream.Stream;

/** Which errors pass by themselves, and what the others become. */
final class Retry {
    static final Duration PATIENCE = Duration.ofSeconds(30);
    private static final Pattern PASSING_REPLY =
            Pattern.compile("\\b(TRYAGAIN|READONLY|LOADING|CLUSTERDOWN|MASTERDOWN|UNBLOCKED)\\b");
    /** Such a reply may quote the application's text, with any word in it. */
    private static final Pattern LASTING_REPLY = Pattern.compile("(ERR|EXHAUSTED|WRONGPASS|NOAUTH) ");
    // By name, so that this needs no client's classes.
    private static final Pattern PASSING_CLASS = Pattern.compile("Connection|Timeout|ClusterOperation");

    private Retry() {}

    static <T> T repeat(Supplier<T> call, Duration patience) {
        long start = System.nanoTime();
        while (true) {
            try {
                return call.get();
            } catch (RuntimeException error) {
                boolean isOver = Duration.ofNanos(System.nanoTime() - start).compareTo(patience) > 0;
                if (isOver || Thread.currentThread().isInterrupted() || !mayPass(error)) {
                    throw error;
                }
                LockSupport.parkNanos(TimeUnit.MILLISECONDS.toNanos(50));
            }
        }
    }

    static RuntimeException ownError(RuntimeException error) {
        String reply = messages(error).reduce((outer, inner) -> inner).orElse("");
        if (reply.startsWith("EXHAUSTED ")) {
            return new ExhaustedException(reply, error);
        }
        return mayPass(error) ? new UnavailableException(reply, error) : error;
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
