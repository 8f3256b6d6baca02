package idgen.hibernate;

import idgen.Idgen;
import idgen.IdgenKey;
import java.lang.reflect.Field;
import java.lang.reflect.Member;
import java.lang.reflect.Method;
import java.util.EnumSet;
import java.util.function.Supplier;
import org.hibernate.engine.config.spi.ConfigurationService;
import org.hibernate.engine.spi.SharedSessionContractImplementor;
import org.hibernate.generator.AnnotationBasedGenerator;
import org.hibernate.generator.BeforeExecutionGenerator;
import org.hibernate.generator.EventType;
import org.hibernate.generator.GeneratorCreationContext;

/** Hibernate's generator for {@link IdgenKey}. */
public final class HibernateKeys implements BeforeExecutionGenerator, AnnotationBasedGenerator<IdgenKey> {
    /** The Hibernate property whose value is the {@link Idgen} to use. */
    public static final String SETTING = "idgen.client";
    private static final long serialVersionUID = 1;

    private transient Supplier<Object> keys;

    @Override
    public void initialize(IdgenKey key, Member member, GeneratorCreationContext context) {
        var settings = context.getServiceRegistry().requireService(ConfigurationService.class).getSettings();
        if (!(settings.get(SETTING) instanceof Idgen ids)) {
            throw new IllegalStateException("@IdgenKey needs one Idgen bean, or an Idgen in the property " + SETTING);
        }
        Class<?> type = member instanceof Field field ? field.getType() : ((Method) member).getReturnType();
        keys = IdgenKey.Source.of(ids, key, type);
    }

    @Override
    public Object generate(SharedSessionContractImplementor session, Object entity, Object present, EventType event) {
        return keys.get();
    }

    @Override
    public EnumSet<EventType> getEventTypes() {
        return EnumSet.of(EventType.INSERT);
    }
}
