package idgen;

import java.lang.reflect.AccessibleObject;
import java.lang.reflect.Field;
import java.lang.reflect.Member;
import java.lang.reflect.Method;
import java.sql.Connection;
import java.sql.SQLException;
import java.time.Duration;
import java.util.List;
import java.util.Objects;
import java.util.function.LongSupplier;
import java.util.function.Supplier;
import java.util.stream.Stream;

/** Makes the values for one column with an {@link IdgenKey}. Both Hibernate and MyBatis-Plus use this class. */
public final class ColumnKeys {
    private static final List<Class<?>> TYPES = List.of(Long.class, long.class, Integer.class, int.class, String.class);
    private static final String NUMBER = "0|[1-9][0-9]{0,17}";

    private final Idgen ids;
    private final IdgenKey key;
    private final Class<?> entity;
    private final Member member;
    private final Class<?> type;
    /** Null until the generator is known to be above the column's highest value. */
    private volatile Supplier<Object> keys;

    public ColumnKeys(Idgen ids, Class<?> entity, Member member) {
        this.ids = ids;
        this.key = ((AccessibleObject) member).getAnnotation(IdgenKey.class);
        this.entity = entity;
        this.member = member;
        this.type = member instanceof Field field ? field.getType() : ((Method) member).getReturnType();
        if (!TYPES.contains(type)) {
            throw refusal(entity, member, "it fills a Long, an Integer or a String, not " + type.getName());
        }
        if (key.segment() != 0 && key.batch() != 0) {
            throw refusal(entity, member, "set either segment or batch, but not both");
        }
        if (!key.aboveRows() || key.as().length > 0 && !Idgen.isPlainSequence(key.as())) {
            keys = newKeys();
        }
    }

    public static IllegalStateException refusal(Class<?> entity, Member member, String why) {
        return new IllegalStateException("@IdgenKey on " + entity.getName() + "." + member.getName() + ": " + why);
    }

    /** The fields and methods that have the annotation, inherited ones too. */
    public static List<Member> annotatedIn(Class<?> entity) {
        return Stream.<Class<?>>iterate(entity, Objects::nonNull, Class::getSuperclass)
                .flatMap(each -> Stream.<Member>concat(
                        Stream.of(each.getDeclaredFields()), Stream.of(each.getDeclaredMethods())))
                .filter(each -> !each.isSynthetic() && ((AccessibleObject) each).isAnnotationPresent(IdgenKey.class))
                .toList();
    }

    /** Whether the application has assigned this value. */
    public boolean isAssigned(Object value) {
        return value != null && !value.equals("") && !(type.isPrimitive() && ((Number) value).longValue() == 0);
    }

    /** Returns the next key. {@code highest} reads the column's highest value, and is called only for the first key. */
    public Object next(LongSupplier highest) {
        Supplier<Object> ready = keys;
        return toType(ready != null ? ready.get() : first(highest.getAsLong()));
    }

    /**
     * Takes the first key, and raises the generator if that key is too low. The column has been read before the key is
     * taken. A row with a higher key then cannot be from another process that has just used this generator, so ADVANCE
     * is needed only for rows that got their keys in another way.
     */
    private Object first(long highest) {
        while (true) {
            Supplier<Object> fresh = newKeys();
            Object id = fresh.get();
            boolean isLow = id instanceof Long number
                    ? number <= highest
                    : id.toString().matches(NUMBER) && Long.parseLong(id.toString()) <= highest;
            if (!isLow || !ids.isPlainSequence(key.value())) {
                keys = fresh;
                return id;
            }
            ids.advance(key.value(), highest);
        }
    }

    /**
     * Returns the column's highest value, or -1 if it has none. This uses plain SQL, because a framework may hide rows.
     * {@code table} and {@code column} go into the SQL as they are, so they must be quoted already where needed.
     */
    public long readHighest(Connection connection, String table, String column) {
        String sql = type == String.class
                ? "select %2$s from %1$s where %2$s is not null order by length(%2$s) desc, %2$s desc"
                : "select max(%2$s) from %1$s";
        try (var statement = connection.createStatement()) {
            statement.setFetchSize(100);
            var rows = statement.executeQuery(sql.formatted(table, column));
            while (rows.next()) {
                if (type != String.class) {
                    return rows.getObject(1) == null ? -1 : rows.getLong(1);
                } else if (rows.getString(1).matches(NUMBER)) {
                    return Long.parseLong(rows.getString(1));
                }
            }
            return -1;
        } catch (SQLException error) {
            String why = "the column's highest value cannot be read (" + error.getMessage() + "). Let the application "
                    + "read the column, or raise the generator with IDGEN.ADVANCE and set aboveRows = false";
            throw (IllegalStateException) refusal(entity, member, why).initCause(error);
        }
    }

    private Supplier<Object> newKeys() {
        String name = key.value();
        if (key.segment() != 0) {
            return ids.segmentAllocator(name, key.segment(), key.as())::next;
        } else if (key.batch() != 0) {
            return ids.batchAllocator(name, key.batch(), Duration.ofMillis(key.maxAgeMs()), key.as())::next;
        }
        return type == String.class ? () -> ids.nextText(name, key.as()) : () -> ids.next(name, key.as());
    }

    private Object toType(Object id) {
        if (type == String.class) {
            return id.toString();
        } else if (type == Long.class || type == long.class) {
            return id;
        } else if ((Long) id > Integer.MAX_VALUE) {
            throw refusal(entity, member, "the ID " + id + " does not fit an Integer. Make the field a Long. Or, "
                    + "for small numbers, use a new generator name with as = \"SEQUENCE\"");
        }
        return ((Long) id).intValue();
    }
}
