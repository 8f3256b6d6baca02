package idgen;

/** The generator has too few IDs left. If its count starts again each period, the message says when. */
public final class ExhaustedException extends RuntimeException {
    private static final long serialVersionUID = 1;

    ExhaustedException(String message, Throwable cause) {
        super(message, cause);
    }
}
