package idgen.spring;

import static java.nio.charset.StandardCharsets.UTF_8;

import idgen.Transport;
import io.lettuce.core.codec.ByteArrayCodec;
import io.lettuce.core.output.ArrayOutput;
import java.util.List;
import java.util.stream.Stream;
import org.springframework.data.redis.connection.lettuce.LettuceConnection;
import org.springframework.data.redis.connection.lettuce.LettuceConnectionFactory;

/** For Spring Data Redis on Lettuce. A call is never part of the application's MULTI or pipeline. */
public record LettuceTransport(LettuceConnectionFactory factory) implements Transport {
    @Override
    public List<?> send(String command, String key, List<String> args) {
        var words = Stream.concat(Stream.of(key), args.stream()).map(word -> word.getBytes(UTF_8));
        try (var connection = (LettuceConnection) factory.getConnection()) {
            // Spring would read an unknown command's reply as one string.
            var output = new ArrayOutput<>(ByteArrayCodec.INSTANCE);
            return (List<?>) connection.execute(command, output, words.toArray(byte[][]::new));
        }
    }
}
