package idgen;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.time.Duration;
import java.time.Instant;
import java.time.LocalDate;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.regex.Pattern;
import java.util.stream.Stream;

/**
 * The module's commands. This class is safe for any number of threads.
 *
 * <p>A {@code definition} is the arguments of IDGEN.CREATE after the key, one word in each argument. A call with a
 * definition creates the generator if it does not exist.
 */
public final class Idgen {
    public record Segment(long first, long last) {}

    public record Decoded(Optional<Instant> time, Optional<Long> node, long seq) {}

    private static final Pattern INTEGER = Pattern.compile("0|[1-9][0-9]*");

    private final Transport transport;
    private final Duration patience;
    /** Either empty, or NODE and its number. */
    private final List<String> node;

    /** Repeats each call for up to 30 seconds. */
    public Idgen(Transport transport) {
        this(transport, Retry.PATIENCE);
    }

    /**
     * After TRYAGAIN, a restart or a failover, a call is repeated for up to {@code patience} in all. With zero, it is
     * tried once.
     */
    public Idgen(Transport transport, Duration patience) {
        this(transport, patience, List.of());
    }

    private Idgen(Transport transport, Duration patience, List<String> node) {
        this.transport = transport;
        this.patience = patience;
        this.node = node;
    }

    /**
     * Returns a copy that sends NODE with this number. Its IDs have that node number, in place of the server's setting
     * {@code node-id}.
     */
    public Idgen withNode(long number) {
        return new Idgen(transport, patience, List.of("NODE", Long.toString(number)));
    }

    /** Escapes text for use in a FORMAT, where a brace would otherwise begin a field. */
    public static String literal(String text) {
        return text.replace("{", "{{").replace("}", "}}");
    }

    public void create(String name, String... definition) {
        send("IDGEN.CREATE", name, List.of(definition));
    }

    public long next(String name, String... definition) {
        return toInteger(nextText(name, definition));
    }

    /** Returns one ID as text. Use this for a generator with a FORMAT. */
    public String nextText(String name, String... definition) {
        return send("IDGEN.NEXT", name, options(definition)).get(0);
    }

    public Segment segment(String name, long step, String... definition) {
        List<String> ends = send("IDGEN.SEGMENT", name, options(definition, Long.toString(step)));
        return new Segment(toInteger(ends.get(0)), toInteger(ends.get(1)));
    }

    /** Returns the likely next ID, without taking it. Use it only for display, because another client may take it. */
    public String peek(String name, String... definition) {
        return send("IDGEN.PEEK", name, options(definition)).get(0);
    }

    public Decoded decode(String name, String id) {
        var fields = new HashMap<String, String>();
        for (var words = send("IDGEN.DECODE", name, List.of(id)).iterator(); words.hasNext();) {
            fields.put(words.next(), words.next());
        }
        return new Decoded(
                Optional.ofNullable(fields.get("unix-ms")).map(Long::valueOf).map(Instant::ofEpochMilli),
                Optional.ofNullable(fields.get("node")).map(Long::valueOf),
                toInteger(fields.get("seq")));
    }

    /** Raises the generator, so that every later ID is higher than {@code id}. */
    public void advance(String name, String id) {
        send("IDGEN.ADVANCE", name, List.of(id));
    }

    public void advance(String name, long id) {
        advance(name, Long.toString(id));
    }

    /** Returns the number of IDs issued today. */
    public long count(String name) {
        return toInteger(send("IDGEN.COUNT", name, List.of()).get(0));
    }

    public long count(String name, LocalDate day) {
        return toInteger(send("IDGEN.COUNT", name, List.of(day.toString())).get(0));
    }

    /**
     * Erases the generator. Its IDs can then be issued again.
     *
     * <p>This package does not repeat the call after an error, because a second DROP could erase a generator that
     * another client has just created on the same key. But your Redis client may send the command again by itself after
     * a lost connection, as Lettuce does, and Jedis in a cluster.
     */
    public boolean drop(String name) {
        return send("IDGEN.DROP", name, List.of(), false).get(0).equals("1");
    }

    /**
     * Returns an allocator that fetches {@code step} numbers at a time from a SEQUENCE with INCREMENT 1 and no FORMAT.
     */
    public Allocator segmentAllocator(String name, long step, String... definition) {
        return new Allocator(() -> {
            Segment segment = segment(name, step, definition);
            return Allocator.Batch.consecutive(step, segment.first(), segment.last());
        }, null);
    }

    /**
     * Returns an allocator that fetches {@code count} timestamp or snowflake IDs at a time. It discards IDs that are
     * older than {@code maxAge}, so that the time in an ID stays close to the time of its use.
     */
    public Allocator batchAllocator(String name, int count, Duration maxAge, String... definition) {
        List<String> args = options(definition, "COUNT", Integer.toString(count));
        return new Allocator(() -> {
            List<String> ids = send("IDGEN.NEXT", name, args);
            return Allocator.Batch.of(ids.stream().mapToLong(Idgen::toInteger).toArray());
        }, Objects.requireNonNull(maxAge, "maxAge"));
    }

    boolean isPlainSequence(String name) {
        List<String> info = send("IDGEN.INFO", name, List.of());
        return isPlainSequence(info.get(info.indexOf("definition") + 1).split(" "));
    }

    static boolean isPlainSequence(String[] definition) {
        return definition[0].equalsIgnoreCase("SEQUENCE")
                && Stream.of(definition).noneMatch("FORMAT"::equalsIgnoreCase);
    }

    private List<String> send(String command, String name, List<String> args) {
        return send(command, name, args, true);
    }

    private List<String> send(String command, String name, List<String> args, boolean repeats) {
        var words = new ArrayList<String>();
        for (Object item : Retry.repeat(left -> transport.send(command, name, args, left), patience, repeats)) {
            if (item instanceof Map.Entry<?, ?> pair) {
                words.add(toText(pair.getKey()));
                words.add(toText(pair.getValue()));
            } else {
                words.add(toText(item));
            }
        }
        return words;
    }

    private static String toText(Object item) {
        return item instanceof byte[] bytes ? new String(bytes, UTF_8) : String.valueOf(item);
    }

    /** The arguments of NEXT, SEGMENT and PEEK after the key. */
    private List<String> options(String[] definition, String... before) {
        var words = new ArrayList<>(List.of(before));
        words.addAll(node);
        if (definition.length > 0) {
            words.add("AS");
            words.addAll(List.of(definition));
        }
        return words;
    }

    /** parseLong alone would read the IDs "07" and "7" as the same number. */
    private static long toInteger(String id) {
        if (!INTEGER.matcher(id).matches()) {
            throw new NumberFormatException("the ID \"" + id + "\" is not an integer. Use nextText()");
        }
        return Long.parseLong(id);
    }
}
