package idgen;

import java.util.List;
import java.util.function.Supplier;

/** The allocator for IDs of the form node_number. It throws the Redis client's own errors. */
public final class Segments {
    private final Allocator numbers;
    private final long node;

    /** {@code segmentCommand} sends IDGEN.SEGMENT with this step, through any client. */
    public Segments(Supplier<List<String>> segmentCommand, long step, long node) {
        this.numbers = new Idgen((command, name, args) -> segmentCommand.get()).segmentAllocator("", step);
        this.node = node;
    }

    public String nextId() {
        try {
            return node + "_" + numbers.next();
        } catch (ExhaustedException | UnavailableException error) {
            throw error.getCause() instanceof RuntimeException own ? own : error;
        }
    }
}
