package idgen.jedis;

import idgen.Transport;
import java.time.Duration;
import java.time.temporal.ChronoUnit;
import java.util.List;
import java.util.NoSuchElementException;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import redis.clients.jedis.CommandArguments;
import redis.clients.jedis.CommandObjects;
import redis.clients.jedis.Connection;
import redis.clients.jedis.MultiDbClient;
import redis.clients.jedis.RedisClient;
import redis.clients.jedis.UnifiedJedis;
import redis.clients.jedis.commands.ProtocolCommand;
import redis.clients.jedis.exceptions.JedisConnectionException;
import redis.clients.jedis.exceptions.JedisException;
import redis.clients.jedis.util.Pool;
import redis.clients.jedis.util.SafeEncoder;

/** For a RedisClient, a RedisSentinelClient or a RedisClusterClient. */
public final class JedisTransport implements Transport {
    /** Whether the client's key prefix goes before a name. */
    public enum KeyPrefix { APPLY, IGNORE }

    private final UnifiedJedis jedis;
    private final KeyPrefix prefix;
    private final CommandObjects commands;
    /** Null if the client has no single pool, as with Sentinel or a cluster. */
    private final Pool<Connection> pool;

    /** For a client with no key prefix. */
    public JedisTransport(UnifiedJedis jedis) {
        this(jedis, null);
    }

    public JedisTransport(UnifiedJedis jedis, KeyPrefix prefix) {
        if (jedis instanceof MultiDbClient) {
            throw new IllegalArgumentException("this Redis client switches to another database when one fails, and the "
                    + "IDs could start again there. Give idgen a client for one server, for Sentinel or for a cluster");
        }
        this.jedis = jedis;
        this.prefix = prefix;
        this.commands = commandsOf(jedis);
        this.pool = poolOf(jedis);
        keyOf("name");
    }

    @Override
    public List<?> send(String command, String name, List<String> args) {
        return send(command, name, args, ChronoUnit.FOREVER.getDuration());
    }

    @Override
    public List<?> send(String command, String name, List<String> args, Duration timeout) {
        String key = keyOf(name);
        String[] words = new String[1 + args.size()];
        words[0] = key;
        for (int index = 0; index < args.size(); index++) {
            words[1 + index] = args.get(index);
        }
        ProtocolCommand verb = () -> SafeEncoder.encode(command);
        Object reply = pool == null
                ? jedis.sendCommand(key, verb, words)
                : sendInPool(new CommandArguments(verb).addObjects((Object[]) words), timeout);
        return reply instanceof List<?> items ? items : List.of(reply);
    }

    /** Borrows a connection, because the client's own methods take no timeout. */
    private Object sendInPool(CommandArguments command, Duration timeout) {
        long startNanos = System.nanoTime();
        long timeoutMs = Math.min(TimeUnit.MILLISECONDS.convert(timeout), Integer.MAX_VALUE - 1) + 1;
        Connection connection = borrow(Duration.ofMillis(timeoutMs));
        int leftMs = (int) Math.max(timeoutMs - TimeUnit.NANOSECONDS.toMillis(System.nanoTime() - startNanos), 1);
        int ownMs = connection.getSoTimeout();
        boolean endsFirst = ownMs == 0 || leftMs < ownMs;
        try {
            if (endsFirst) {
                connection.setSoTimeout(leftMs);
            }
            return connection.executeCommand(command);
        } finally {
            if (connection.isBroken()) {
                discard(connection);
            } else {
                if (endsFirst) {
                    connection.setSoTimeout(ownMs);
                }
                pool.returnResource(connection);
            }
        }
    }

    /**
     * The pool opens a new connection in place of a broken one, on the thread that returns it. With a frozen server,
     * that would hold the caller past its deadline.
     */
    private void discard(Connection broken) {
        CompletableFuture.runAsync(() -> pool.returnBrokenResource(broken), task -> {
            var thread = new Thread(task, "idgen");
            thread.setDaemon(true);
            thread.start();
        });
    }

    /** By default a pool waits forever for a free connection. */
    private Connection borrow(Duration timeout) {
        Duration own = pool.getMaxWaitDuration();
        try {
            return pool.borrowObject(own.isNegative() || timeout.compareTo(own) < 0 ? timeout : own);
        } catch (JedisException error) {
            throw error;
        } catch (NoSuchElementException error) {
            throw new JedisConnectionException("the pool has no free connection", error);
        } catch (Exception error) {
            if (error instanceof InterruptedException) {
                Thread.currentThread().interrupt();
            }
            throw new JedisException("could not get a connection from the pool", error);
        }
    }

    private static Pool<Connection> poolOf(UnifiedJedis jedis) {
        try {
            return jedis instanceof RedisClient client ? client.getPool() : null;
        } catch (ClassCastException error) {
            // The application has given the client a connection provider of its own.
            return null;
        }
    }

    /** The prefix is looked up for each call, because a client can get a prefix at any time. */
    private String keyOf(String name) {
        String prefixed = SafeEncoder.encode(commands.get(name).getArguments().get(1).getRaw());
        if (prefix == null && !prefixed.equals(name)) {
            throw new IllegalStateException("this client has a key prefix. Pass KeyPrefix.IGNORE to keep using the "
                    + "generators without the prefix. Or pass KeyPrefix.APPLY to put the prefix before each name, "
                    + "which makes new generators");
        }
        return prefix == KeyPrefix.APPLY ? prefixed : name;
    }

    /** Jedis shows its key prefix only in the commands that it builds, and their builder is not public. */
    private static CommandObjects commandsOf(UnifiedJedis jedis) {
        try {
            var field = UnifiedJedis.class.getDeclaredField("commandObjects");
            field.setAccessible(true);
            return (CommandObjects) field.get(jedis);
        } catch (ReflectiveOperationException error) {
            throw new IllegalStateException("this release of Jedis is not supported", error);
        }
    }
}
