package idgen.hibernate;

import idgen.ColumnKeys;
import idgen.Idgen;
import idgen.IdgenKey;
import java.lang.reflect.Member;
import java.util.EnumSet;
import java.util.List;
import java.util.stream.Stream;
import org.hibernate.engine.config.spi.ConfigurationService;
import org.hibernate.engine.spi.SharedSessionContractImplementor;
import org.hibernate.generator.AnnotationBasedGenerator;
import org.hibernate.generator.BeforeExecutionGenerator;
import org.hibernate.generator.EventType;
import org.hibernate.generator.GeneratorCreationContext;
import org.hibernate.mapping.Column;
import org.hibernate.mapping.PersistentClass;
import org.hibernate.mapping.Property;
import org.hibernate.mapping.Table;

/** Hibernate's generator for {@link IdgenKey}. */
public final class HibernateKeys implements BeforeExecutionGenerator, AnnotationBasedGenerator<IdgenKey> {
    /** The Hibernate property whose value is the {@link Idgen} to use. */
    public static final String SETTING = "idgen.client";
    private static final long serialVersionUID = 1;

    private transient ColumnKeys keys;
    private transient Column column;
    private transient List<Table> tables;
    private boolean isIdentifier;

    @Override
    public void initialize(IdgenKey key, Member member, GeneratorCreationContext context) {
        PersistentClass mapping = context.getPersistentClass();
        Property property = context.getProperty();
        Class<?> entity = mapping == null ? member.getDeclaringClass() : mapping.getMappedClass();
        var settings = context.getServiceRegistry().requireService(ConfigurationService.class).getSettings();
        if (!(settings.get(SETTING) instanceof Idgen ids)) {
            throw ColumnKeys.refusal(entity, member, "it needs one Idgen bean, or an Idgen in the property " + SETTING);
        }
        if (mapping == null || property == null || !member.getDeclaringClass().isAssignableFrom(entity)
                || property.getValue().hasFormula() || property.getColumnSpan() != 1) {
            throw ColumnKeys.refusal(entity, member, "it must be on one column of the entity, not on an embedded one");
        }
        keys = new ColumnKeys(ids, entity, member);
        column = property.getColumns().get(0);
        isIdentifier = property == mapping.getIdentifierProperty();
        // With TABLE_PER_CLASS, each subclass has the column in a table of its own.
        tables = Stream.concat(Stream.of(property.getValue().getTable()), mapping.getSubclassTableClosure().stream())
                .filter(table -> table.isPhysicalTable() && table.containsColumn(column))
                .distinct()
                .toList();
    }

    @Override
    public Object generate(SharedSessionContractImplementor session, Object entity, Object present, EventType event) {
        Object value = isIdentifier ? session.getEntityPersister(null, entity).getIdentifier(entity, session) : present;
        return keys.isAssigned(value) ? value : keys.next(() -> readHighest(session));
    }

    private long readHighest(SharedSessionContractImplementor session) {
        var names = session.getFactory().getSqlStringGenerationContext();
        String quoted = column.getQuotedName(names.getDialect());
        return session.doReturningWork(connection -> tables.stream()
                .mapToLong(table -> keys.readHighest(connection, table.getQualifiedName(names), quoted))
                .max()
                .orElse(-1));
    }

    @Override
    public EnumSet<EventType> getEventTypes() {
        return EnumSet.of(EventType.INSERT);
    }
}
