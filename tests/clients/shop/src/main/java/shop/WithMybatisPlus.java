package shop;

import com.baomidou.mybatisplus.annotation.IdType;
import com.baomidou.mybatisplus.annotation.TableId;
import com.baomidou.mybatisplus.core.mapper.BaseMapper;
import idgen.IdgenKey;
import java.util.List;
import org.apache.ibatis.annotations.Mapper;
import org.springframework.stereotype.Component;

@Component
record WithMybatisPlus(Purchases purchases, Parcels parcels, Coupons coupons, Visits visits, Members members)
        implements Shop.Tables {
    @Override
    public void insert() {
        purchases.insert(new Purchase());
        parcels.insert(new Parcel());
        coupons.insert(new Coupon());
        var assigned = new Member();
        assigned.id = -System.nanoTime();
        members.insert(List.of(assigned, new Member()));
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
    @IdgenKey(value = "coupon", as = {"SEQUENCE", "FORMAT", "C-{seq:6}"})
    String id;
    long writer = ProcessHandle.current().pid();
}

/** It has no annotation, so MyBatis-Plus must still generate its key. */
class Visit {
    Long id;
    long writer = ProcessHandle.current().pid();
}

/** Its table has rows already, and two more columns are filled. */
class Member {
    @TableId(type = IdType.AUTO)
    @IdgenKey(value = "member", segment = 20)
    long id;
    @IdgenKey(value = "locker", as = "SEQUENCE")
    Integer room;
    @IdgenKey(value = "card", as = "SEQUENCE")
    String badge;
    long writer = ProcessHandle.current().pid();
}

@Mapper
interface Members extends BaseMapper<Member> {}

@Mapper
interface Purchases extends BaseMapper<Purchase> {}

@Mapper
interface Parcels extends BaseMapper<Parcel> {}

@Mapper
interface Coupons extends BaseMapper<Coupon> {}

@Mapper
interface Visits extends BaseMapper<Visit> {}
