//! The database loses commits, breaks its connections or is copied, while primaries use it.
//!
//! A *break* is any event after which the table may lack commits. After a break, each primary writes its own records
//! back. It reserves no IDs until the other primaries that it knows have done the same, or 10 seconds have passed.

use std::time::Duration;

use super::clients::repair;
use super::database::SimRows;
use super::disk::SimHealth;
use super::keyspace::SimKeyCommand;
use super::machine::Directory;
use super::node::Caller;
use super::scenarios::{NEXT, begin, name, next, next_number, segment, two_primaries};
use super::world::{Flaw, IDLE, OUTSIDER, SERVERS, World};
use crate::engine::testing::Doubt;
use crate::engine::{AdvanceTo, Operation};

impl World {
    /// A standby that lacks the last commits takes over. One server notices first, and its clients keep calling while
    /// the other servers have not yet written back.
    pub fn fail_database_over(&mut self) {
        SERVERS.for_each(|it| self.fix(it));
        // A primary that has just started does not know the other primaries yet, and would not wait for them.
        // docs/guarantees.md excludes that case, so all primaries get time to see each other.
        (0..2).for_each(|_| self.settle_slowly());
        let standby = self.rows_of(0);
        for _ in 0..10 {
            self.run_client();
            self.settle();
        }
        self.nodes[0].machine.config.databases[0]
            .borrow_mut()
            .fail_over_to(standby);
        self.allow_later_gap();
        let first = self.random.usize(SERVERS);
        for _ in 0..20 {
            self.pass_time(50);
            self.run_client();
            self.run_alone(first);
        }
        self.settle_slowly();
    }

    /// The table goes back to a backup. The only primary, `index`, has to write the lost reservations back.
    pub fn lose_commits(&mut self, index: usize) {
        let database = self.nodes[index].machine.config.databases[0].clone();
        SERVERS.for_each(|it| self.fix(it));
        self.settle_slowly();
        let backup = database.borrow().table.clone();
        for _ in 0..10 {
            self.run_client();
            self.settle();
        }
        database.borrow_mut().table = backup;
        if self.flaw == Some(Flaw::DatabaseForgets) {
            return self.start(index, Directory::default());
        }
        // The database has restarted, so every connection is broken. The primary may restart too.
        self.nodes[index].machine.network.set(SimHealth::Fails);
        self.settle_slowly();
        self.allow_later_gap();
        if self.random.bool() {
            self.restart(index);
        }
        self.fix(index);
        self.settle_slowly();
    }

    pub fn restore_table(&mut self) {
        if let Some((url, rows)) = self.lost_table.take() {
            self.nodes[0].machine.config.databases[url]
                .borrow_mut()
                .table = Some(rows);
        }
    }

    pub fn table_has_rows(&self, url: Option<usize>) -> bool {
        let database = |url: usize| self.nodes[0].machine.config.databases[url].borrow();
        url.is_some_and(|url| database(url).table.is_some())
    }

    /// Lets one server and its threads work, while the others stand still.
    pub fn run_alone(&mut self, index: usize) {
        for _ in 0..3 {
            self.nodes[index].machine.disk.commit();
            self.nodes[index].machine.run_thread(usize::MAX);
            self.nodes[index].turn();
        }
        self.record_replies();
    }

    pub fn rows_of(&self, url: usize) -> Option<SimRows> {
        self.nodes[0].machine.config.databases[url]
            .borrow()
            .table
            .clone()
    }
}

/// Two primaries on one table, each of which has seen the other's entry in the row of primaries.
fn acquainted_primaries() -> World {
    let mut world = two_primaries();
    world.settle_slowly();
    world
}

/// How long server 0 takes to get a new reserve, while only the `running` servers work.
fn time_to_reserve(world: &mut World, running: &[usize], key: &str) -> Duration {
    let began = world.now.steady;
    loop {
        let call = begin(world, 0, &name(key), NEXT);
        while world.nodes[0].waiting.contains_key(&call) {
            running.iter().for_each(|&it| world.run_alone(it));
            world.pass_time(10);
        }
        if world.nodes[0].replies[&call].is_ok() {
            return world.now.steady - began;
        }
    }
}

fn break_connections(world: &mut World) {
    world.nodes[0].machine.config.databases[0]
        .borrow_mut()
        .drop_connections();
    let_notice_break(world, 0);
}

/// Gives one server the time to find its connection broken and to connect again, while the others stand still.
fn let_notice_break(world: &mut World, index: usize) {
    for _ in 0..2 {
        world.pass_time(500);
        world.run_alone(index);
    }
}

fn let_both_primaries_write_back(world: &mut World) {
    for _ in 0..20 {
        world.pass_time(10);
        [0, 2].into_iter().for_each(|it| world.run_alone(it));
    }
}

#[test]
fn after_a_break_a_primary_waits_ten_seconds_at_most_and_issues_from_its_reserve_meanwhile() {
    let mut world = acquainted_primaries();
    next(&mut world, 0, &name("plain"));
    break_connections(&mut world);
    assert_eq!(
        world.call(0, &name("plain"), NEXT, Caller::Client),
        Ok(None)
    );
    let waited = time_to_reserve(&mut world, &[0], "new");
    assert!((9900..10_100).contains(&waited.as_millis()), "{waited:?}");
    // The primary that has not answered is not waited for again.
    break_connections(&mut world);
    assert!(time_to_reserve(&mut world, &[0], "newer") < Duration::from_millis(50));
}

#[test]
fn two_primaries_whose_calls_wait_do_not_wait_for_each_other() {
    let mut world = acquainted_primaries();
    let standby = world.rows_of(0);
    for index in [0, 2] {
        next_number(&mut world, index, &name("both"));
    }
    world.nodes[0].machine.config.databases[0]
        .borrow_mut()
        .fail_over_to(standby);
    for _ in 0..100 {
        for index in [0, 2] {
            let _ = world.call(index, &name("both"), segment(1000), Caller::Client);
            world.run_alone(index);
        }
        world.pass_time(10);
    }
    assert!([0, 2].iter().all(|&it| !world.nodes[it].awaits_primaries()));
    next_number(&mut world, 0, &name("both"));
}

#[test]
fn a_primary_still_waits_for_the_others_after_a_long_outage() {
    let mut world = acquainted_primaries();
    let database = world.nodes[0].machine.config.databases[0].clone();
    database.borrow_mut().is_down = true;
    for _ in 0..100 {
        world.pass_time(1000);
        world.run_alone(0);
    }
    database.borrow_mut().is_down = false;
    break_connections(&mut world);
    assert!(world.nodes[0].awaits_primaries());
}

#[test]
fn nobody_waits_for_a_demoted_primary_or_after_a_failover_of_redis_alone() {
    let mut world = acquainted_primaries();
    world.demote(2, 0);
    world.settle_slowly();
    break_connections(&mut world);
    assert!(time_to_reserve(&mut world, &[0], "new") < Duration::from_millis(50));

    let mut world = acquainted_primaries();
    world.demote(0, 2);
    world.settle_slowly();
    world.promote(0);
    assert!(time_to_reserve(&mut world, &[0], "new") < Duration::from_millis(50));
}

#[test]
fn a_copy_of_the_table_at_another_url_causes_a_doubt_that_its_advice_ends() {
    let mut world = acquainted_primaries();
    world.nodes[0].machine.config.databases[1]
        .borrow_mut()
        .table = world.rows_of(0);
    next(&mut world, 2, &name("plain"));
    world.nodes[0].machine.config.url = Some(1);
    world.restart(0);
    world.settle_slowly();
    assert_eq!(world.nodes[0].access().doubt(), Some(Doubt::TableCopied));
    for url in [0, 1] {
        world.nodes[0].set_url(Some(url));
        world.settle_slowly();
        next(&mut world, 0, &name("plain"));
    }
    assert_eq!(world.nodes[2].access().doubt(), Some(Doubt::TableRetired));
}

#[test]
fn a_repair_after_a_break_waits_for_the_other_primaries_reservations() {
    let (mut world, name) = (acquainted_primaries(), name("plain"));
    next(&mut world, 0, &name);
    world.settle_slowly();
    let standby = world.rows_of(0);
    world.complete(2, &name, segment(1000)).unwrap();
    // On the outsider, NEXT creates a TIMESTAMP generator. Server 0 then has two definitions, and needs a REPAIR.
    let outsider = &mut world.nodes[OUTSIDER];
    outsider.call(&name, NEXT, Caller::Script).unwrap();
    let other_definition = outsider.dump(&name).unwrap();
    world.nodes[0].machine.config.databases[0]
        .borrow_mut()
        .fail_over_to(standby);
    break_connections(&mut world);
    world.nodes[0].run_key_command(SimKeyCommand::Restore(name.clone(), other_definition));

    let call = begin(&mut world, 0, &name, repair(&name));
    world.run_alone(0);
    let_both_primaries_write_back(&mut world);
    world.wait_for_reply(0, call).unwrap();
    let number: u64 = next(&mut world, 0, &name).parse().unwrap();
    assert!(number > 1000, "{number}");
}

/// The standby's row still offers released IDs that server 0 has issued since. If server 2 built on that row, its
/// release would look newer than server 0's reservation, and would win the merge.
#[test]
fn a_change_after_a_break_does_not_keep_a_release_that_another_primary_has_used() {
    let (mut world, name) = (acquainted_primaries(), name("idle"));
    // Many calls make the reserve grow, so that server 0 takes only a part of the release.
    (0..20).for_each(|_| world.complete(2, &name, segment(50)).unwrap());
    assert_eq!(next_number(&mut world, 2, &name), "1001");
    world.wait_ms(IDLE.as_millis() as u64 + 1000);
    let standby = world.rows_of(0);
    world.complete(0, &name, segment(20)).unwrap();
    assert_eq!(next_number(&mut world, 0, &name), "1022");
    world.nodes[0].machine.config.databases[0]
        .borrow_mut()
        .fail_over_to(standby);
    let_notice_break(&mut world, 2);

    // Each ADVANCE into the release raises its serial.
    let advance = |seq| {
        begin(
            &mut world,
            2,
            &name,
            Operation::Advance(AdvanceTo::Seq(seq)),
        )
    };
    let calls = [1002, 1003, 1004, 1005].map(advance);
    calls.iter().for_each(|_| world.run_alone(2));
    let_both_primaries_write_back(&mut world);
    for call in calls {
        world.wait_for_reply(2, call).unwrap();
    }
    let number: u64 = next_number(&mut world, 2, &name).parse().unwrap();
    assert!(number > 1022, "{number}");
}
