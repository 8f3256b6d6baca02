package idgen;

import idgen.hibernate.HibernateKeys;
import java.lang.annotation.ElementType;
import java.lang.annotation.Retention;
import java.lang.annotation.RetentionPolicy;
import java.lang.annotation.Target;
import java.time.Duration;
import java.util.function.LongSupplier;
import java.util.function.Supplier;
import org.hibernate.annotations.IdGeneratorType;

/** Fills an entity's key, under Hibernate or MyBatis-Plus. The key is a Long, an Integer or a String. */
@IdGeneratorType(HibernateKeys.class)
@Retention(RetentionPolicy.RUNTIME)
@Target({ElementType.FIELD, ElementType.METHOD})
public @interface IdgenKey {
    /** The generator's name. */
    String value();

    /** The words of IDGEN.CREATE. */
    String[] as() default {};

    /** The step of a segment allocator. Without this or {@link #batch}, each key is one call. */
    int segment() default 0;

    /** The count of a batch allocator. */
    int batch() default 0;

    /** For {@link #batch}. */
    long maxAgeMs() default 1000;

    /** What both frameworks' generators do. */
    final class Source {
        private Source() {}

        public static Supplier<Object> of(Idgen ids, IdgenKey key, Class<?> type) {
            String name = key.value();
            String[] definition = key.as();
            LongSupplier numbers;
            if (key.segment() != 0 && key.batch() != 0) {
                throw new IllegalArgumentException("@IdgenKey(\"" + name + "\") takes segment or batch, not both");
            } else if (key.segment() != 0) {
                numbers = ids.segmentAllocator(name, key.segment(), definition)::next;
            } else if (key.batch() != 0) {
                numbers = ids.batchAllocator(name, key.batch(), Duration.ofMillis(key.maxAgeMs()), definition)::next;
            } else if (type == String.class) {
                return () -> ids.nextText(name, definition);
            } else {
                numbers = () -> ids.next(name, definition);
            }
            return switch (type.getName()) {
                case "long", "java.lang.Long" -> numbers::getAsLong;
                // To cut a number short could repeat a key.
                case "int", "java.lang.Integer" -> () -> Math.toIntExact(numbers.getAsLong());
                case "java.lang.String" -> () -> Long.toString(numbers.getAsLong());
                default -> throw new IllegalArgumentException(
                        "@IdgenKey(\"" + name + "\") fills a Long, an Integer or a String, not " + type.getName());
            };
        }
    }
}
