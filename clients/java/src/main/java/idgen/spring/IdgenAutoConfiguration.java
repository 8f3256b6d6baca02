package idgen.spring;

import com.baomidou.mybatisplus.core.metadata.TableInfo;
import idgen.Idgen;
import idgen.hibernate.HibernateKeys;
import idgen.mybatis.MybatisPlusKeys;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import org.apache.ibatis.session.SqlSessionFactory;
import org.hibernate.generator.Generator;
import org.springframework.beans.factory.ObjectProvider;
import org.springframework.beans.factory.SmartInitializingSingleton;
import org.springframework.beans.factory.config.BeanPostProcessor;
import org.springframework.boot.autoconfigure.AutoConfiguration;
import org.springframework.boot.autoconfigure.condition.ConditionalOnClass;
import org.springframework.boot.autoconfigure.condition.ConditionalOnMissingBean;
import org.springframework.boot.autoconfigure.condition.ConditionalOnSingleCandidate;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Configuration;
import org.springframework.data.redis.connection.RedisConnectionFactory;
import org.springframework.data.redis.connection.lettuce.LettuceConnectionFactory;
import org.springframework.orm.jpa.AbstractEntityManagerFactoryBean;

/** Makes an {@link Idgen} on the application's connection, and gives that to Hibernate and MyBatis-Plus. */
@AutoConfiguration(
        afterName = {
            "org.springframework.boot.autoconfigure.data.redis.RedisAutoConfiguration",
            "org.springframework.boot.data.redis.autoconfigure.DataRedisAutoConfiguration"
        })
public class IdgenAutoConfiguration {
    @Configuration(proxyBeanMethods = false)
    @ConditionalOnClass({LettuceConnectionFactory.class, io.lettuce.core.RedisClient.class})
    static class OnLettuce {
        @Bean
        @ConditionalOnMissingBean
        @ConditionalOnSingleCandidate(RedisConnectionFactory.class)
        Idgen idgen(RedisConnectionFactory factory) {
            // If the factory's bean is declared by its interface, no condition can see whether it uses Lettuce. So this
            // checks here, and returns null to define no bean.
            return factory instanceof LettuceConnectionFactory own ? new Idgen(new LettuceTransport(own)) : null;
        }
    }

    @Configuration(proxyBeanMethods = false)
    @ConditionalOnClass({Generator.class, AbstractEntityManagerFactoryBean.class})
    static class ForHibernate {
        @Bean
        static BeanPostProcessor idgenForHibernate(ObjectProvider<Idgen> client) {
            return new BeanPostProcessor() {
                @Override
                public Object postProcessBeforeInitialization(Object bean, String name) {
                    if (bean instanceof AbstractEntityManagerFactoryBean factory) {
                        client.ifUnique(ids -> factory.getJpaPropertyMap().putIfAbsent(HibernateKeys.SETTING, ids));
                    }
                    return bean;
                }
            };
        }
    }

    @Configuration(proxyBeanMethods = false)
    @ConditionalOnClass(TableInfo.class)
    static class ForMybatisPlus {
        @Bean
        static IntoMybatisPlus idgenForMybatisPlus(ObjectProvider<Idgen> client) {
            return new IntoMybatisPlus(client, new CopyOnWriteArrayList<>());
        }
    }

    /**
     * Adds the interceptor to every session factory. An interceptor bean would not reach a session factory that the
     * application builds itself.
     */
    record IntoMybatisPlus(ObjectProvider<Idgen> client, List<MybatisPlusKeys> added)
            implements BeanPostProcessor, SmartInitializingSingleton {
        @Override
        public Object postProcessAfterInitialization(Object bean, String name) {
            if (bean instanceof SqlSessionFactory factory) {
                var keys = new MybatisPlusKeys(factory.getConfiguration(), client::getObject);
                factory.getConfiguration().addInterceptor(keys);
                added.add(keys);
            }
            return bean;
        }

        @Override
        public void afterSingletonsInstantiated() {
            added.forEach(MybatisPlusKeys::checkEntities);
        }
    }
}
