package idgen;

import idgen.hibernate.HibernateKeys;
import java.lang.annotation.ElementType;
import java.lang.annotation.Retention;
import java.lang.annotation.RetentionPolicy;
import java.lang.annotation.Target;
import org.hibernate.annotations.IdGeneratorType;
import org.hibernate.annotations.ValueGenerationType;

/** Fills an entity's empty Long, Integer or String with an ID when Hibernate or MyBatis-Plus inserts the entity. */
@IdGeneratorType(HibernateKeys.class)
@ValueGenerationType(generatedBy = HibernateKeys.class)
@Retention(RetentionPolicy.RUNTIME)
@Target({ElementType.FIELD, ElementType.METHOD})
public @interface IdgenKey {
    /** The generator's name. */
    String value();

    /** The generator's definition: the arguments of IDGEN.CREATE after the key, one word in each string. */
    String[] as() default {};

    /**
     * How many numbers a segment allocator fetches at a time. Without this or {@link #batch}, each key takes one call
     * to the server.
     */
    int segment() default 0;

    /** How many IDs a batch allocator fetches at a time. */
    int batch() default 0;

    /** With {@link #batch}: IDs that are older than this many milliseconds are discarded. */
    long maxAgeMs() default 1000;

    /** Whether a SEQUENCE without a FORMAT is raised above the column's highest value before its first key. */
    boolean aboveRows() default true;
}
