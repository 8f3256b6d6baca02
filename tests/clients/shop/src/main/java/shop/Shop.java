package shop;

import org.springframework.boot.SpringApplication;
import org.springframework.boot.autoconfigure.SpringBootApplication;

/** Inserts a row into each table in turn, until one fails. It has no set-up for idgen but the annotations. */
@SpringBootApplication
public class Shop {
    interface Tables {
        void insert();
    }

    public static void main(String[] args) throws InterruptedException {
        try (var beans = SpringApplication.run(Shop.class, args)) {
            while (true) {
                beans.getBeansOfType(Tables.class).values().forEach(Tables::insert);
                Thread.sleep(5);
            }
        }
    }
}
