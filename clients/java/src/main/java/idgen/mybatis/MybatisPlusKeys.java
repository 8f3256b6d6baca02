package idgen.mybatis;

import com.baomidou.mybatisplus.core.incrementer.IdentifierGenerator;
import com.baomidou.mybatisplus.core.metadata.TableInfo;
import com.baomidou.mybatisplus.core.metadata.TableInfoHelper;
import com.baomidou.mybatisplus.core.toolkit.ReflectionKit;
import idgen.Idgen;
import idgen.IdgenKey;
import java.lang.reflect.AnnotatedElement;
import java.lang.reflect.Field;
import java.math.BigInteger;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Supplier;
import java.util.stream.Stream;

/** MyBatis-Plus's generator for {@link IdgenKey}. It has only one generator, so this passes the other entities on. */
public final class MybatisPlusKeys implements IdentifierGenerator {
    private final Idgen ids;
    private final IdentifierGenerator others;
    private final Map<Class<?>, Optional<Supplier<Object>>> sources = new ConcurrentHashMap<>();

    public MybatisPlusKeys(Idgen ids, IdentifierGenerator others) {
        this.ids = ids;
        this.others = others;
    }

    @Override
    public Number nextId(Object entity) {
        return nextKey(entity).map(MybatisPlusKeys::toNumber).orElseGet(() -> others.nextId(entity));
    }

    @Override
    public String nextUUID(Object entity) {
        return nextKey(entity).map(Object::toString).orElseGet(() -> others.nextUUID(entity));
    }

    /** IdWorker asks with no entity. */
    private Optional<Object> nextKey(Object entity) {
        return Optional.ofNullable(entity)
                .flatMap(present -> sources.computeIfAbsent(present.getClass(), this::sourceOf))
                .map(Supplier::get);
    }

    private Optional<Supplier<Object>> sourceOf(Class<?> type) {
        Map<String, Field> fields = ReflectionKit.getFieldMap(type);
        Optional<Field> key = Optional.ofNullable(TableInfoHelper.getTableInfo(type))
                .map(TableInfo::getKeyProperty)
                .map(fields::get)
                .filter(MybatisPlusKeys::isAnnotated);
        // The key would silently come from the other generator, which needs a worker ID.
        if (key.isEmpty() && Stream.<AnnotatedElement>concat(fields.values().stream(), Stream.of(type.getMethods()))
                .anyMatch(MybatisPlusKeys::isAnnotated)) {
            throw new IllegalStateException("put @IdgenKey on the field that is the key of " + type.getName());
        }
        return key.map(field -> IdgenKey.Source.of(ids, field.getAnnotation(IdgenKey.class), field.getType()));
    }

    private static boolean isAnnotated(AnnotatedElement member) {
        return member.isAnnotationPresent(IdgenKey.class);
    }

    private static Number toNumber(Object key) {
        if (key instanceof Number number) {
            return number;
        }
        if (key.toString().matches("0|[1-9][0-9]*")) {
            return new BigInteger(key.toString());
        }
        throw new IllegalStateException("the key \"" + key + "\" is text: add @TableId(type = IdType.ASSIGN_UUID)");
    }
}
