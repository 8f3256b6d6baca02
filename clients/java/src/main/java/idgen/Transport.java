package idgen;

import java.util.List;

/** Sends one command through a connection that the application has. */
@FunctionalInterface
public interface Transport {
    /** Gives a reply's items or entries, or the reply as the only item. A string may be a {@code byte[]}. */
    List<?> send(String command, String key, List<String> args);
}
