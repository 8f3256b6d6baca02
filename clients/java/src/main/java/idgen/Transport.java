package idgen;

import java.time.Duration;
import java.util.List;

/** Sends one command through a connection that the application has. */
@FunctionalInterface
public interface Transport {
    /**
     * Returns the items of an array reply or the entries of a map reply. Any other reply is the list's only item. A
     * string may be a {@code byte[]}.
     */
    List<?> send(String command, String key, List<String> args);

    /**
     * The same, but fails after {@code timeout} if the Redis client has a way to do that. By default only the client's
     * own timeouts apply.
     */
    default List<?> send(String command, String key, List<String> args, Duration timeout) {
        return send(command, key, args);
    }
}
