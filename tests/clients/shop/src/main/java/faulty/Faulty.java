package faulty;

import com.baomidou.mybatisplus.annotation.KeySequence;
import com.baomidou.mybatisplus.annotation.TableField;
import com.baomidou.mybatisplus.core.MybatisConfiguration;
import com.baomidou.mybatisplus.core.metadata.TableInfoHelper;
import com.baomidou.mybatisplus.core.toolkit.GlobalConfigUtils;
import com.baomidou.mybatisplus.extension.incrementer.PostgreKeyGenerator;
import idgen.ColumnKeys;
import idgen.Idgen;
import idgen.IdgenKey;
import idgen.mybatis.MybatisPlusKeys;
import jakarta.persistence.Column;
import jakarta.persistence.Entity;
import jakarta.persistence.Id;
import jakarta.persistence.Transient;
import java.util.List;
import java.util.UUID;
import org.apache.ibatis.builder.MapperBuilderAssistant;
import org.hibernate.cfg.Configuration;

/** Starts each framework on entities that cannot be filled, and prints each refusal. */
public class Faulty {
    @Entity
    static class OnGetter {
        @Id
        Long id;

        @IdgenKey("a")
        public Long getId() {
            return id;
        }
    }

    @Entity
    static class NoColumn {
        @Id
        Long id;
        @Transient
        @TableField(exist = false)
        @IdgenKey("a")
        Long number;
    }

    @Entity
    static class WrongType {
        @Id
        @IdgenKey("a")
        UUID id;
    }

    @Entity
    @KeySequence("other")
    static class Overruled {
        @Id
        @IdgenKey("a")
        Long id;
        @Column(insertable = false)
        @IdgenKey("b")
        Long number;
    }

    static class Narrow {
        @IdgenKey(value = "a", aboveRows = false)
        Integer id;
    }

    public static void main(String[] args) {
        var ids = new Idgen((command, name, words) -> List.of("675127627245158401"));
        for (Class<?> entity : List.of(OnGetter.class, NoColumn.class, WrongType.class, Overruled.class)) {
            var hibernate = new Configuration().addAnnotatedClass(entity);
            hibernate.getProperties().put("idgen.client", ids);
            hibernate.setProperty("hibernate.connection.url", args[0]);
            printRefusal(() -> hibernate.buildSessionFactory().close());

            var mybatis = new MybatisConfiguration();
            GlobalConfigUtils.getDbConfig(mybatis).setKeyGenerators(List.of(new PostgreKeyGenerator()));
            TableInfoHelper.initTableInfo(new MapperBuilderAssistant(mybatis, ""), entity);
            printRefusal(new MybatisPlusKeys(mybatis, () -> ids)::checkEntities);
            TableInfoHelper.remove(entity);
        }
        printRefusal(() -> new ColumnKeys(ids, Narrow.class, ColumnKeys.annotatedIn(Narrow.class).get(0)).next(null));
    }

    static void printRefusal(Runnable start) {
        try {
            start.run();
            System.out.println("=> started");
        } catch (RuntimeException error) {
            Throwable cause = error;
            while (cause.getCause() != null) {
                cause = cause.getCause();
            }
            System.out.println("=> " + cause.getMessage());
        }
    }
}
