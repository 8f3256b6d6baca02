package idgen;

/** The generator has too few IDs left. The message says when it has room again. */
public final class ExhaustedException extends RuntimeException {
    private static final long serialVersionUID = 1;

    ExhaustedException(String message, Throwable cause) {
        super(message, cause);
    }
}
