package idgen;

import idgen.hibernate.HibernateKeys;
import java.lang.annotation.ElementType;
import java.lang.annotation.Retention;
import java.lang.annotation.RetentionPolicy;
import java.lang.annotation.Target;
import org.hibernate.annotations.IdGeneratorType;
import org.hibernate.annotations.ValueGenerationType;

/** Fills an empty Long, Integer or String of an entity at its insert, under Hibernate or MyBatis-Plus. */
@IdGeneratorType(HibernateKeys.class)
@ValueGenerationType(generatedBy = HibernateKeys.class)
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

    /** Whether a plain SEQUENCE is raised above the column's highest value before its first key. */
    boolean aboveRows() default true;
}
