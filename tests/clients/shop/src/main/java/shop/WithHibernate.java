package shop;

import idgen.IdgenKey;
import jakarta.persistence.Entity;
import jakarta.persistence.EntityManager;
import jakarta.persistence.Id;
import org.hibernate.SessionFactory;
import org.springframework.stereotype.Component;
import org.springframework.transaction.support.TransactionTemplate;

@Component
record WithHibernate(EntityManager entities, TransactionTemplate transactions) implements Shop.Tables {
    @Override
    public void insert() {
        transactions.executeWithoutResult(status -> {
            entities.persist(new Customer());
            entities.persist(new Invoice());
        });
        var assigned = new Guest();
        assigned.id = -System.nanoTime();
        entities.getEntityManagerFactory().unwrap(SessionFactory.class).inStatelessTransaction(session -> {
            session.insert(assigned);
            session.insert(new Guest());
        });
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

/** Its table has rows already, and two more columns are filled. */
@Entity
class Guest {
    @Id
    @IdgenKey(value = "guest", segment = 20)
    long id;
    @IdgenKey(value = "room", as = "SEQUENCE")
    Integer room;
    @IdgenKey(value = "badge", as = "SEQUENCE")
    String badge;
    long writer = ProcessHandle.current().pid();
}
