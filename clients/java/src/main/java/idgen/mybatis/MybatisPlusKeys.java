package idgen.mybatis;

import com.baomidou.mybatisplus.annotation.FieldStrategy;
import com.baomidou.mybatisplus.annotation.IdType;
import com.baomidou.mybatisplus.core.metadata.TableFieldInfo;
import com.baomidou.mybatisplus.core.metadata.TableInfo;
import com.baomidou.mybatisplus.core.metadata.TableInfoHelper;
import com.baomidou.mybatisplus.core.toolkit.GlobalConfigUtils;
import idgen.ColumnKeys;
import idgen.Idgen;
import idgen.IdgenKey;
import java.lang.reflect.Field;
import java.lang.reflect.Member;
import java.sql.Connection;
import java.util.Arrays;
import java.util.Collection;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Supplier;
import org.apache.ibatis.executor.Executor;
import org.apache.ibatis.mapping.MappedStatement;
import org.apache.ibatis.mapping.SqlCommandType;
import org.apache.ibatis.plugin.Interceptor;
import org.apache.ibatis.plugin.Intercepts;
import org.apache.ibatis.plugin.Invocation;
import org.apache.ibatis.plugin.Signature;
import org.apache.ibatis.session.Configuration;

/** Fills each {@link IdgenKey} before an insert. MyBatis-Plus then finds the field assigned, whatever its id-type. */
@Intercepts(@Signature(type = Executor.class, method = "update", args = {MappedStatement.class, Object.class}))
public final class MybatisPlusKeys implements Interceptor {
    private record Filled(String property, String column, ColumnKeys keys) {}

    private final Configuration configuration;
    private final Supplier<Idgen> ids;
    private final Map<Class<?>, List<Filled>> byEntity = new ConcurrentHashMap<>();

    /** {@code ids} is called only if an entity has the annotation. */
    public MybatisPlusKeys(Configuration configuration, Supplier<Idgen> ids) {
        this.configuration = configuration;
        this.ids = ids;
    }

    /** Throws if an entity of any mapper that is known so far has an annotation that cannot be filled. */
    public void checkEntities() {
        TableInfoHelper.getTableInfos().forEach(table -> filledOf(table.getEntityType(), table));
    }

    @Override
    public Object intercept(Invocation call) throws Throwable {
        if (((MappedStatement) call.getArgs()[0]).getSqlCommandType() == SqlCommandType.INSERT) {
            fill(call.getArgs()[1], ((Executor) call.getTarget()).getTransaction().getConnection());
        }
        return call.proceed();
    }

    private void fill(Object parameter, Connection connection) {
        if (parameter instanceof Map<?, ?> named) {
            fill(named.values(), connection);
        } else if (parameter instanceof Object[] array) {
            fill(Arrays.asList(array), connection);
        } else if (parameter instanceof Collection<?> items) {
            items.forEach(item -> fill(item, connection));
        } else if (parameter != null && TableInfoHelper.getTableInfo(parameter.getClass()) != null) {
            TableInfo table = TableInfoHelper.getTableInfo(parameter.getClass());
            for (Filled each : filledOf(parameter.getClass(), table)) {
                ColumnKeys keys = each.keys();
                if (!keys.isAssigned(table.getPropertyValue(parameter, each.property()))) {
                    Object key = keys.next(() -> keys.readHighest(connection, table.getTableName(), each.column()));
                    table.setPropertyValue(parameter, each.property(), key);
                }
            }
        }
    }

    private List<Filled> filledOf(Class<?> entity, TableInfo table) {
        return byEntity.computeIfAbsent(entity, type -> ColumnKeys.annotatedIn(type).stream()
                .map(member -> new Filled(
                        member.getName(), columnOf(table, member), new ColumnKeys(ids.get(), type, member)))
                .toList());
    }

    private String columnOf(TableInfo table, Member member) {
        Class<?> entity = table.getEntityType();
        if (!(member instanceof Field)) {
            throw ColumnKeys.refusal(entity, member, "under MyBatis-Plus, put it on the field");
        }
        if (!member.getName().equals(table.getKeyProperty())) {
            return table.getFieldList().stream()
                    .filter(it -> it.getField().equals(member) && it.getInsertStrategy() != FieldStrategy.NEVER)
                    .map(TableFieldInfo::getColumn)
                    .findAny()
                    .orElseThrow(() -> ColumnKeys.refusal(entity, member, "MyBatis-Plus inserts no column from it"));
        }
        if (table.getKeySequence() != null) {
            throw ColumnKeys.refusal(entity, member, "@KeySequence would replace its value");
        }
        if (table.getIdType() == IdType.AUTO
                && GlobalConfigUtils.getDbConfig(configuration).isInsertIgnoreAutoIncrementColumn()) {
            throw ColumnKeys.refusal(entity, member, "insert-ignore-auto-increment-column leaves this column "
                    + "out of the INSERT. Add @TableId(type = IdType.INPUT)");
        }
        return table.getKeyColumn();
    }
}
