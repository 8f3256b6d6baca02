import java.io.IOException;
import java.io.UncheckedIOException;
import java.net.Socket;
import java.util.Collections;
import java.util.List;
import java.util.Scanner;
import java.util.concurrent.Callable;
import java.util.concurrent.Executors;

/** Prints 1,080 IDs that 8 threads take from the allocator. The argument is the port. */
public final class TakeIds {
    static List<String> segment(int port) {
        try (var socket = new Socket("127.0.0.1", port)) {
            socket.getOutputStream().write("IDGEN.SEGMENT user 100\r\n".getBytes());
            var reply = new Scanner(socket.getInputStream());
            String header = reply.nextLine();
            if (header.startsWith("-")) {
                throw new IllegalStateException(header.substring(1));
            }
            var lines = List.of(reply.next(), reply.next(), reply.next(), reply.next());
            return List.of(lines.get(1), lines.get(3));
        } catch (IOException error) {
            throw new UncheckedIOException(error);
        }
    }

    public static void main(String[] args) throws Exception {
        var ids = new Segments(() -> segment(Integer.parseInt(args[0])), 100, 7);
        var threads = Executors.newFixedThreadPool(8);
        var results = threads.invokeAll(Collections.<Callable<String>>nCopies(1080, ids::nextId));
        threads.shutdown();
        for (var id : results) {
            System.out.println(id.get());
        }
    }
}
