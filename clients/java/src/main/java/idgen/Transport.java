package idgen;

import java.util.List;

/** Sends one command through a connection that the application has. */
@FunctionalInterface
public interface Transport {
    /**
     * Returns the items of an array reply or the entries of a map reply. Any other reply is the list's only item. A
     * string may be a {@code byte[]}.
     */
    List<?> send(String command, String key, List<String> args);
}
