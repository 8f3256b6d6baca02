package idgen;

import java.util.List;
import java.util.function.Supplier;

/** The allocator for IDs of the form node_number. It throws the client's own errors. */
public final class Segments {
    private final Allocator numbers;
    private final long node;

    /** {@code segmentCommand} sends IDGEN.SEGMENT with this step, through any client. */
    public Segments(Supplier<List<String>> segmentCommand, long step, long node) {
        this.numbers = new Allocator(() -> {
            List<String> ends = retry(segmentCommand);
            return Allocator.Batch.consecutive(step, Long.parseLong(ends.get(0)), Long.parseLong(ends.get(1)));
        }, null);
        this.node = node;
    }

    public String nextId() {
        return node + "_" + nextNumber();
    }

    public long nextNumber() {
        return numbers.next();
    }

    /** Repeats a call through TRYAGAIN, a restart or a failover, for 30 seconds at most. */
    public static <T> T retry(Supplier<T> call) {
        return Retry.repeat(call, Retry.PATIENCE);
    }
}
