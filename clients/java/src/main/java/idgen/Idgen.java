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
 * The module's commands, for any number of threads. A {@code definition} is the words of IDGEN.CREATE, one in each
 * argument. With it, any call creates the name.
 */
public final class Idgen {
    public record Segment(long first, long last) {}

    public record Decoded(Optional<Instant> time, Optional<Long> node, long seq) {}

    private static final Pattern INTEGER = Pattern.compile("0|[1-9][0-9]*");

    private final Transport transport;
    private final Duration patience;

    /** With a patience of 30 seconds. */
    public Idgen(Transport transport) {
        this(transport, Retry.PATIENCE);
    }

    /** A call is repeated through TRYAGAIN, a restart or a failover, for {@code patience} in all. Zero tries once. */
    public Idgen(Transport transport, Duration patience) {
        this.transport = transport;
        this.patience = patience;
    }

    /** Text for a FORMAT, in which braces would otherwise begin a field. */
    public static String literal(String text) {
        return text.replace("{", "{{").replace("}", "}}");
    }

    public void create(String name, String... definition) {
        send("IDGEN.CREATE", name, List.of(definition));
    }

    public long next(String name, String... definition) {
        return toInteger(nextText(name, definition));
    }

    /** For a generator with a FORMAT. */
    public String nextText(String name, String... definition) {
        return send("IDGEN.NEXT", name, withAs(definition)).get(0);
    }

    public Segment segment(String name, long step, String... definition) {
        List<String> ends = send("IDGEN.SEGMENT", name, withAs(definition, Long.toString(step)));
        return new Segment(toInteger(ends.get(0)), toInteger(ends.get(1)));
    }

    /** The likely next ID. Only show it, since another client may take it. */
    public String peek(String name, String... definition) {
        return send("IDGEN.PEEK", name, withAs(definition)).get(0);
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

    /** Every later ID is higher than this one. */
    public void advance(String name, String id) {
        send("IDGEN.ADVANCE", name, List.of(id));
    }

    public void advance(String name, long id) {
        advance(name, Long.toString(id));
    }

    /** The IDs issued today. */
    public long count(String name) {
        return toInteger(send("IDGEN.COUNT", name, List.of()).get(0));
    }

    public long count(String name, LocalDate day) {
        return toInteger(send("IDGEN.COUNT", name, List.of(day.toString())).get(0));
    }

    /** Its IDs can then come again. It is not repeated, since that could drop a successor. */
    public boolean drop(String name) {
        return send("IDGEN.DROP", name, List.of(), false).get(0).equals("1");
    }

    /** Takes a plain SEQUENCE's numbers, {@code step} at a time. */
    public Allocator segmentAllocator(String name, long step, String... definition) {
        return new Allocator(() -> {
            Segment segment = segment(name, step, definition);
            return Allocator.Batch.consecutive(step, segment.first(), segment.last());
        }, null);
    }

    /** Takes timestamps or snowflakes, {@code count} at a time, and drops them after {@code maxAge}. */
    public Allocator batchAllocator(String name, int count, Duration maxAge, String... definition) {
        List<String> args = withAs(definition, "COUNT", Integer.toString(count));
        return new Allocator(() -> {
            long[] ids = send("IDGEN.NEXT", name, args).stream().mapToLong(Idgen::toInteger).toArray();
            return new Allocator.Batch(ids.length, index -> ids[(int) index]);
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
        List<?> reply = Retry.repeat(() -> transport.send(command, name, args), patience, repeats);
        return reply.stream()
                .flatMap(item -> item instanceof Map.Entry<?, ?> pair
                        ? Stream.of(pair.getKey(), pair.getValue())
                        : Stream.of(item))
                .map(item -> item instanceof byte[] bytes ? new String(bytes, UTF_8) : String.valueOf(item))
                .toList();
    }

    private static List<String> withAs(String[] definition, String... before) {
        var words = new ArrayList<>(List.of(before));
        if (definition.length > 0) {
            words.add("AS");
            words.addAll(List.of(definition));
        }
        return words;
    }

    /** parseLong alone would make one number of "07" and "7". */
    private static long toInteger(String id) {
        if (!INTEGER.matcher(id).matches()) {
            throw new NumberFormatException("the ID \"" + id + "\" is not an integer: take it as text");
        }
        return Long.parseLong(id);
    }
}
