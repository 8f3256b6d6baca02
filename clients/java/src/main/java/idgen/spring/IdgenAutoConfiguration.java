package idgen.spring;

import com.baomidou.mybatisplus.core.incrementer.DefaultIdentifierGenerator;
import com.baomidou.mybatisplus.core.incrementer.IdentifierGenerator;
import idgen.Idgen;
import idgen.hibernate.HibernateKeys;
import idgen.mybatis.MybatisPlusKeys;
import org.hibernate.generator.Generator;
import org.springframework.beans.factory.ObjectProvider;
import org.springframework.beans.factory.config.BeanPostProcessor;
import org.springframework.boot.autoconfigure.AutoConfiguration;
import org.springframework.boot.autoconfigure.condition.ConditionalOnBean;
import org.springframework.boot.autoconfigure.condition.ConditionalOnClass;
import org.springframework.boot.autoconfigure.condition.ConditionalOnMissingBean;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Configuration;
import org.springframework.data.redis.connection.lettuce.LettuceConnectionFactory;
import org.springframework.orm.jpa.AbstractEntityManagerFactoryBean;

/** Makes an {@link Idgen} on the application's connection, and gives that to Hibernate and MyBatis-Plus. */
@AutoConfiguration(
        afterName = {
            "org.springframework.boot.autoconfigure.data.redis.RedisAutoConfiguration",
            "org.springframework.boot.data.redis.autoconfigure.DataRedisAutoConfiguration"
        },
        beforeName = "com.baomidou.mybatisplus.autoconfigure.IdentifierGeneratorAutoConfiguration")
public class IdgenAutoConfiguration {
    @Configuration(proxyBeanMethods = false)
    @ConditionalOnClass({LettuceConnectionFactory.class, io.lettuce.core.RedisClient.class})
    static class OnLettuce {
        @Bean
        @ConditionalOnMissingBean
        @ConditionalOnBean(LettuceConnectionFactory.class)
        Idgen idgen(LettuceConnectionFactory factory) {
            return new Idgen(new LettuceTransport(factory));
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
    @ConditionalOnClass(IdentifierGenerator.class)
    static class ForMybatisPlus {
        @Bean
        @ConditionalOnMissingBean
        IdentifierGenerator idgenForMybatisPlus(Idgen ids) {
            return new MybatisPlusKeys(ids, DefaultIdentifierGenerator.getInstance());
        }
    }
}
