package shop;

import org.springframework.beans.factory.annotation.Value;
import org.springframework.boot.autoconfigure.condition.ConditionalOnProperty;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Configuration;
import org.springframework.data.redis.connection.RedisConnectionFactory;
import org.springframework.data.redis.connection.lettuce.LettuceConnectionFactory;

/** The application's own connection factory. Its bean is declared by the interface, and not as Lettuce's class. */
@Configuration
@ConditionalOnProperty("shop.port")
class OwnConnection {
    @Bean
    RedisConnectionFactory connection(@Value("${shop.port}") int port) {
        return new LettuceConnectionFactory("127.0.0.1", port);
    }
}
