package shop;

import com.baomidou.mybatisplus.annotation.IdType;
import com.baomidou.mybatisplus.annotation.TableId;
import com.baomidou.mybatisplus.core.mapper.BaseMapper;
import idgen.IdgenKey;
import jakarta.persistence.Entity;
import jakarta.persistence.EntityManager;
import jakarta.persistence.Id;
import org.apache.ibatis.annotations.Mapper;
import org.springframework.boot.SpringApplication;
import org.springframework.boot.autoconfigure.SpringBootApplication;
import org.springframework.transaction.support.TransactionTemplate;

/** Inserts a row into each table in turn, until one fails. It has no set-up for idgen but the annotations. */
@SpringBootApplication
public class Shop {
    public static void main(String[] args) throws InterruptedException {
        try (var beans = SpringApplication.run(Shop.class, args)) {
            var entities = beans.getBean(EntityManager.class);
            try {
                beans.getBean(Receipts.class).insert(new Receipt());
            } catch (RuntimeException error) {
                error.printStackTrace();
            }
            while (true) {
                beans.getBean(TransactionTemplate.class).executeWithoutResult(status -> {
                    entities.persist(new Customer());
                    entities.persist(new Invoice());
                });
                beans.getBean(Purchases.class).insert(new Purchase());
                beans.getBean(Parcels.class).insert(new Parcel());
                beans.getBean(Coupons.class).insert(new Coupon());
                beans.getBean(Visits.class).insert(new Visit());
                Thread.sleep(5);
            }
        }
    }
}

@Entity
class Customer {
    @Id
    @IdgenKey(value = "customer", segment = 20)
    Long id;
    long writer = ProcessHandle.current().pid();
}

@Entity
class Invoice {
    @Id
    @IdgenKey(value = "invoice", as = {"SEQUENCE", "FORMAT", "INV-{seq:6}"})
    String id;
    long writer = ProcessHandle.current().pid();
}

class Purchase {
    @IdgenKey(value = "purchase", as = "SNOWFLAKE", batch = 20)
    Long id;
    long writer = ProcessHandle.current().pid();
}

class Parcel {
    @IdgenKey(value = "parcel", as = "SEQUENCE")
    Integer id;
    long writer = ProcessHandle.current().pid();
}

class Coupon {
    @TableId(type = IdType.ASSIGN_UUID)
    @IdgenKey(value = "coupon", as = {"SEQUENCE", "FORMAT", "C-{seq:6}"})
    String id;
    long writer = ProcessHandle.current().pid();
}

/** Its key stays MyBatis-Plus's own. */
class Visit {
    @TableId(type = IdType.ASSIGN_UUID)
    String id;
    long writer = ProcessHandle.current().pid();
}

/** MyBatis-Plus reads no annotation on a getter, so this must be refused. */
class Receipt {
    Long id;

    @IdgenKey("receipt")
    public Long getId() {
        return id;
    }
}

@Mapper
interface Receipts extends BaseMapper<Receipt> {}

@Mapper
interface Purchases extends BaseMapper<Purchase> {}

@Mapper
interface Parcels extends BaseMapper<Parcel> {}

@Mapper
interface Coupons extends BaseMapper<Coupon> {}

@Mapper
interface Visits extends BaseMapper<Visit> {}
