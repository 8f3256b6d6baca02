package shop;

import com.baomidou.mybatisplus.annotation.IdType;
import com.baomidou.mybatisplus.annotation.TableId;
import com.baomidou.mybatisplus.core.mapper.BaseMapper;
import idgen.IdgenKey;
import org.apache.ibatis.annotations.Mapper;
import org.springframework.stereotype.Component;

@Component
record WithMybatisPlus(Purchases purchases, Parcels parcels, Coupons coupons, Visits visits, Receipts receipts)
        implements Shop.Tables {
    WithMybatisPlus {
        try {
            receipts.insert(new Receipt());
        } catch (RuntimeException error) {
            error.printStackTrace();
        }
    }

    @Override
    public void insert() {
        purchases.insert(new Purchase());
        parcels.insert(new Parcel());
        coupons.insert(new Coupon());
        visits.insert(new Visit());
    }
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
