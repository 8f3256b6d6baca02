package idgen.spring;

import static java.nio.charset.StandardCharsets.UTF_8;

import idgen.Transport;
import io.lettuce.core.LettuceFutures;
import io.lettuce.core.RedisException;
import io.lettuce.core.codec.ByteArrayCodec;
import io.lettuce.core.output.ArrayOutput;
import io.lettuce.core.protocol.CommandArgs;
import io.lettuce.core.protocol.ProtocolKeyword;
import java.time.Duration;
import java.time.temporal.ChronoUnit;
import java.util.List;
import java.util.Objects;
import java.util.concurrent.TimeUnit;
import org.springframework.data.redis.connection.lettuce.LettuceConnection;
import org.springframework.data.redis.connection.lettuce.LettuceConnectionFactory;

/** For Spring Data Redis on Lettuce. A call is never part of the application's MULTI or pipeline. */
public record LettuceTransport(LettuceConnectionFactory factory) implements Transport {
    private record Keyword(String word) implements ProtocolKeyword {
        @Override
        public byte[] getBytes() {
            return word.getBytes(UTF_8);
        }

        @Override
        public String toString() {
            return word;
        }
    }

    @Override
    public List<?> send(String command, String key, List<String> args) {
        return send(command, key, args, ChronoUnit.FOREVER.getDuration());
    }

    /** Calls Lettuce directly, because Spring's {@code execute} takes no timeout. */
    @Override
    public List<?> send(String command, String key, List<String> args, Duration timeout) {
        var words = new CommandArgs<>(ByteArrayCodec.INSTANCE).addKey(key.getBytes(UTF_8));
        args.forEach(word -> words.add(word.getBytes(UTF_8)));
        long ownNanos = TimeUnit.MILLISECONDS.toNanos(factory.getTimeout());
        long nanos = Math.min(TimeUnit.NANOSECONDS.convert(timeout), ownNanos > 0 ? ownNanos : Long.MAX_VALUE);
        try (var connection = (LettuceConnection) factory.getConnection()) {
            var output = new ArrayOutput<>(ByteArrayCodec.INSTANCE);
            var reply = connection.getNativeConnection().dispatch(new Keyword(command), output, words);
            return LettuceFutures.awaitOrCancel(reply, nanos, TimeUnit.NANOSECONDS);
        } catch (RedisException error) {
            throw Objects.requireNonNullElse(factory.translateExceptionIfPossible(error), error);
        }
    }
}
