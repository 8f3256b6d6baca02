package idgen.hibernate;

import idgen.ColumnKeys;
import java.lang.reflect.Member;
import java.util.stream.Stream;
import org.hibernate.boot.Metadata;
import org.hibernate.boot.spi.BootstrapContext;
import org.hibernate.engine.spi.SessionFactoryImplementor;
import org.hibernate.integrator.spi.Integrator;
import org.hibernate.mapping.PersistentClass;
import org.hibernate.mapping.Property;
import org.hibernate.service.spi.SessionFactoryServiceRegistry;

/** Fails the start if an entity has an IdgenKey that Hibernate would silently ignore. */
public final class StartUpCheck implements Integrator {
    @Override
    public void integrate(Metadata metadata, BootstrapContext context, SessionFactoryImplementor factory) {
        for (PersistentClass mapping : metadata.getEntityBindings()) {
            if (mapping.getClassName() != null) {
                check(mapping, mapping.getMappedClass());
            }
        }
    }

    private static void check(PersistentClass mapping, Class<?> entity) {
        for (Member member : ColumnKeys.annotatedIn(entity)) {
            var inserted = Stream.concat(
                    Stream.ofNullable(mapping.getIdentifierProperty()),
                    mapping.getPropertyClosure().stream().filter(Property::isInsertable));
            if (inserted.noneMatch(property -> member.equals(property.getGetter(entity).getMember()))) {
                throw ColumnKeys.refusal(entity, member, "Hibernate inserts no column from it. Put the annotation on a "
                        + "mapped field, or on its getter if @Id is on one");
            }
        }
    }

    @Override
    public void disintegrate(SessionFactoryImplementor factory, SessionFactoryServiceRegistry services) {
        // It holds nothing.
    }
}
