package idgen;

/**
 * The call did not succeed in time, because the server was out of reach or kept answering with an error such as
 * TRYAGAIN. A later call may succeed.
 */
public final class UnavailableException extends RuntimeException {
    private static final long serialVersionUID = 1;

    UnavailableException(String message, Throwable cause) {
        super(message, cause);
    }
}
