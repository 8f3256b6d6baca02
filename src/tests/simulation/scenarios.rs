//! Tests that need an exact order of events, or more time than a random run has.
//!
//! Many of them use the generator `plain`, which has RESERVE 10. A reservation for one ID then wins 11 IDs: first 1 to
//! 11, then 12 to 22. The checker sees every ID here too, so each test also fails if an ID repeats.

use std::collections::BTreeSet;
use std::panic::{AssertUnwindSafe, catch_unwind};

use super::clients::{Verb, create, issue};
use super::disk::SimHealth;
use super::failovers::FailoverMode;
use super::keyspace::SimKeyCommand;
use super::node::Caller;
use super::world::{IDLE, OUTSIDER, World};
use crate::engine::testing::Doubt;
use crate::engine::{AdvanceTo, CallId, Operation, Request};
use crate::id::error::Cause;
use crate::stored::name::Name;

const PRIMARIES: [usize; 2] = [0, 2];
pub const NEXT: Operation = Operation::Issue(Request::ONE);

/// A seed whose world begins with local ledgers, and may move to a table.
const CHANGING: u64 = 2;
/// The same, and each server has its own node ID.
const CHANGING_WITH_NODE_IDS: u64 = 11;

/// The servers 0 and 2 are primaries on one table.
pub fn two_primaries() -> World {
    let mut world = World::new(1);
    world.promote(2);
    world.settle();
    world
}

pub fn name(key: &str) -> Name {
    Name::new(1, key.as_bytes())
}

/// Sends a command that has to block its client, and does not wait for the reply.
pub fn begin(world: &mut World, index: usize, name: &Name, operation: Operation) -> CallId {
    world
        .call(index, name, operation, Caller::Client)
        .unwrap()
        .unwrap()
}

pub fn next(world: &mut World, index: usize, name: &Name) -> String {
    take(world, index, name, NEXT)
}

/// Like [`next`], but with IDGEN.SEGMENT, which creates a sequence if the key has no generator.
pub fn next_number(world: &mut World, index: usize, name: &Name) -> String {
    take(world, index, name, segment(1))
}

pub fn segment(ids: u64) -> Operation {
    Operation::Issue(Request {
        ids,
        is_segment: true,
        ..Request::ONE
    })
}

fn take(world: &mut World, index: usize, name: &Name, operation: Operation) -> String {
    world.complete(index, name, operation).unwrap();
    world.record_replies();
    String::from_utf8(world.checker.last(index, name)).unwrap()
}

/// On a new key, SEGMENT creates a sequence and NEXT creates a timestamp. Server 0's sequence reaches the table first.
#[test]
fn when_two_primaries_create_one_generator_the_loser_takes_the_winners_definition() {
    let (mut world, name) = (two_primaries(), name("new"));
    begin(
        &mut world,
        0,
        &name,
        Operation::Issue(Request {
            is_segment: true,
            ..Request::ONE
        }),
    );
    let late = begin(&mut world, 2, &name, NEXT);
    world.settle();
    assert_eq!(world.nodes[2].replies[&late], Ok(()));
    assert_eq!(world.checker.last(2, &name), b"34");
    assert_eq!(next(&mut world, 0, &name), "2");
}

/// The reservation of 1 to 11 commits, but the server cannot know that. So the blocked call gets 12.
#[test]
fn a_commit_whose_reply_is_lost_leaves_a_gap() {
    let (mut world, name) = (two_primaries(), name("plain"));
    begin(&mut world, 2, &name, NEXT);
    world.nodes[2].turn();
    world.nodes[2].machine.network.set(SimHealth::Fails);
    world.nodes[2].machine.run_thread(1);
    (world.nodes[2].machine.config.databases[0].borrow_mut()).commit_late();
    world.fix(2);
    world.pass_time(300);
    world.settle();
    assert_eq!(next(&mut world, 2, &name), "13");
}

#[test]
fn a_reservation_whose_outcome_comes_after_a_demotion_is_not_used() {
    let (mut world, name) = (two_primaries(), name("plain"));
    let call = begin(&mut world, 2, &name, NEXT);
    world.nodes[2].turn();
    world.nodes[2].machine.run_thread(usize::MAX);
    world.demote(2, 0);
    world.promote(2);
    world.settle();
    assert!(world.nodes[2].replies[&call].is_err());
    assert_eq!(next(&mut world, 2, &name), "12");
}

#[test]
fn a_range_that_is_won_during_a_stop_is_released() {
    let (mut world, name) = (two_primaries(), name("plain"));
    begin(&mut world, 2, &name, NEXT);
    let node = &mut world.nodes[2];
    node.engine.stop(&mut node.machine);
    world.restart(2);
    assert_eq!(next(&mut world, 0, &name), "1");
}

#[test]
fn a_reservation_whose_outcome_comes_after_a_timeout_is_used_by_the_next_call() {
    let (mut world, name) = (two_primaries(), name("plain"));
    let call = begin(&mut world, 2, &name, NEXT);
    world.pass_time(1000);
    world.nodes[2].turn();
    assert_eq!(
        world.nodes[2].replies[&call].as_ref().unwrap_err().cause,
        Cause::Ledger
    );
    world.settle();
    assert_eq!(next(&mut world, 2, &name), "1");
}

#[test]
fn a_reservation_whose_outcome_comes_after_a_drop_does_not_revive_the_generator() {
    let (mut world, name) = (two_primaries(), name("plain"));
    let call = begin(&mut world, 2, &name, NEXT);
    world.nodes[2].turn();
    world.nodes[2].machine.run_thread(usize::MAX);
    let drop = begin(&mut world, 2, &name, Operation::Drop);
    world.settle();
    let replies = &world.nodes[2].replies;
    assert_eq!([&replies[&call], &replies[&drop]], [&Ok(()); 2]);
    assert_eq!(world.checker.last(2, &name), b"1");
    for index in PRIMARIES {
        assert!(
            world
                .complete(index, &name, Operation::Advance(AdvanceTo::By(1)))
                .is_err()
        );
    }
}

/// Server 0's clock is 10 minutes slow, and server 2's clock is 10 minutes fast.
#[test]
fn a_primary_whose_clock_is_before_midnight_follows_the_other_into_the_next_day() {
    let (mut world, name) = (two_primaries(), name("daily"));
    world.skews_ms = vec![-600_000, 0, 600_000, 0, 0];
    world.pass_time(0);
    assert!(next(&mut world, 0, &name).starts_with("D20260905-"));
    for _ in 0..3000 {
        PRIMARIES
            .iter()
            .for_each(|&index| drop(next(&mut world, index, &name)));
    }
    assert!(next(&mut world, 0, &name).starts_with("D20260906-"));
}

/// A snowflake reserves time, and each primary must reserve above the other. The two must not push each other further
/// and further ahead of the clock.
#[test]
fn two_primaries_keep_a_snowflake_near_the_clock_for_an_hour() {
    let (mut world, name) = (two_primaries(), name("flake"));
    world.skews_ms = vec![0, 0, 2000, 0, 0];
    let end_ms = world.now.wall_ms + 3_600_000;
    while world.now.wall_ms < end_ms {
        world.pass_time(50);
        for index in PRIMARIES {
            next(&mut world, index, &name);
            let node = &mut world.nodes[index];
            let lead_ms =
                node.engine.report(&mut node.machine).max_clock_lead_ms + world.skews_ms[index];
            assert!(lead_ms < 10_000, "{lead_ms}");
        }
    }
}

#[test]
fn exactly_one_server_takes_the_ids_that_a_stop_or_a_demotion_has_released() {
    for (key, shown) in [("plain", ""), ("daily", "D20260905-")] {
        let (mut world, name) = (two_primaries(), name(key));
        assert_eq!(next(&mut world, 0, &name), format!("{shown}1"));
        let node = &mut world.nodes[0];
        node.engine.stop(&mut node.machine);
        world.restart(0);
        world.settle();
        assert_eq!(next(&mut world, 2, &name), format!("{shown}2"));
        world.demote(2, 0);
        world.nodes[2].turn();
        world.settle();
        world.promote(2);
        world.settle();
        PRIMARIES
            .iter()
            .for_each(|&index| _ = begin(&mut world, index, &name, NEXT));
        world.settle();
        let taken = PRIMARIES.map(|index| world.checker.last(index, &name));
        assert!(taken.contains(&format!("{shown}3").into_bytes()));
    }
}

/// Server 0 holds 2 to 11 when server 2 gets ADVANCE to 5. Server 0 must not go on with 2.
#[test]
fn an_advance_on_one_primary_makes_the_other_give_up_its_lower_range() {
    let (mut world, name) = (two_primaries(), name("plain"));
    assert_eq!(
        PRIMARIES.map(|index| next(&mut world, index, &name)),
        ["1", "12"]
    );
    (world.complete(2, &name, Operation::Advance(AdvanceTo::Seq(5)))).unwrap();
    world.settle_slowly();
    assert_eq!(
        PRIMARIES.map(|index| next(&mut world, index, &name)),
        ["23", "13"]
    );
}

#[test]
fn a_panic_in_every_turn_loses_no_ledger_write_and_calls_still_time_out() {
    for seed in [0, 1] {
        let (mut world, name) = (World::new(seed), name("plain"));
        let call = begin(&mut world, 0, &name, NEXT);
        world.nodes[0].machine.panics_on_replication = true;
        let mut panics = 0;
        for _ in 0..12 {
            let node = &mut world.nodes[0];
            node.machine.disk.commit();
            node.machine.run_thread(usize::MAX);
            let work = AssertUnwindSafe(|| node.engine.work(&mut node.machine));
            panics += usize::from(catch_unwind(work).is_err());
            node.engine.time_out(&mut node.machine);
            node.send_unblocked_replies();
            world.pass_time(100);
        }
        assert!(panics > 2);
        let refusal = world.nodes[0].replies[&call].as_ref().unwrap_err();
        assert_eq!(refusal.cause, Cause::Ledger);
        // No ID may be issued before its reservation has been sent to the replicas.
        assert!(world.nodes[0].sent.is_empty());
        world.nodes[0].machine.panics_on_replication = false;
        let id: u64 = next(&mut world, 0, &name).parse().unwrap();
        assert!(world.nodes[1].record(&name).unwrap().high_water().count >= id);
    }
}

fn join_table(world: &mut World, index: usize) {
    world.nodes[index].set_url(Some(0));
    world.settle_slowly();
    assert!(world.nodes[index].has_authority());
}

/// Server 2 is in doubt, and issues 03-1 and 03-2. Server 0 issues 01-1, and releases the counts from 2 on. If server 2
/// took that release, it would issue 03-2 again.
#[test]
fn a_server_that_has_issued_under_its_node_id_does_not_take_another_servers_release() {
    let mut world = World::new(CHANGING_WITH_NODE_IDS);
    let name = name("noded");
    world.promote(2);
    assert_eq!(
        [(); 2].map(|()| next(&mut world, 2, &name)),
        ["03-1", "03-2"]
    );
    join_table(&mut world, 0);
    next(&mut world, 0, &name);
    let node = &mut world.nodes[0];
    node.engine.stop(&mut node.machine);
    join_table(&mut world, 2);
    assert_eq!(next(&mut world, 2, &name), "03-34");
}

#[test]
fn a_server_with_a_node_id_takes_its_own_release() {
    let mut world = World::new(CHANGING_WITH_NODE_IDS);
    let name = name("noded");
    join_table(&mut world, 0);
    for expected in ["01-1", "01-2", "01-3"] {
        assert_eq!(next(&mut world, 0, &name), expected);
        let node = &mut world.nodes[0];
        node.engine.stop(&mut node.machine);
        world.restart(0);
        world.settle_slowly();
    }
}

/// An unrelated server has dropped its copy of the generator, and its dump with that tombstone is restored on a server
/// in doubt. If the tombstone counted here, it would remove the table's generator, which would start again at 1.
#[test]
fn a_tombstone_in_an_unrelated_servers_dump_drops_nothing_on_a_server_that_lags() {
    // The server that joins the table in the end gets the dump from its primary (3), or again from its own AOF (2).
    for promoted in [3, 2] {
        let (mut world, name) = (World::new(CHANGING), name("plain"));
        world.promote(2);
        world.demote(3, 2);
        world.settle();
        world.nodes[2].save();
        assert_eq!(next(&mut world, 0, &name), "1");

        let ours = world.nodes[2].dump(&name).unwrap();
        let outsider = &mut world.nodes[OUTSIDER];
        outsider.run_key_command(SimKeyCommand::Restore(name.clone(), ours));
        for operation in [Operation::Drop, create(&name)] {
            outsider.call(&name, operation, Caller::Script).unwrap();
        }
        let theirs = outsider.dump(&name).unwrap();
        world.nodes[2].run_key_command(SimKeyCommand::Restore(name.clone(), theirs));
        world.settle();
        if promoted == 3 {
            world.promote(3);
        } else {
            let directory = world.nodes[2].machine.directory();
            world.start(2, directory);
        }
        join_table(&mut world, 0);
        join_table(&mut world, promoted);
        assert_ne!(next(&mut world, promoted, &name), "1");
    }
}

/// The primary is cut off at each step of its move to a new table. If INFO has said `covered` by then, the promoted
/// replica must have authority.
#[test]
fn a_failover_is_not_called_covered_until_the_new_table_is_filled() {
    let mut words = BTreeSet::new();
    for steps in 0..60 {
        let mut world = World::new(CHANGING);
        world.nodes[0].set_url(Some(0));
        world.nodes[1].set_url(Some(0));
        for _ in 0..steps {
            world.nodes[0].machine.disk.commit();
            world.nodes[0].machine.run_thread(2);
            world.nodes[0].turn();
        }
        world.replicate_to(1, usize::MAX);
        let word = world.nodes[0].failover();
        world.nodes[0].machine.network.set(SimHealth::Fails);
        world.promote(1);
        world.settle_slowly();
        assert!(
            word != "covered" || world.nodes[1].has_authority(),
            "{steps}"
        );
        words.insert(word);
    }
    assert_eq!(words, ["catching_up", "covered"].into());
}

/// Server 0 releases the IDs from 3 on. Server 2 is in doubt, so only its ledger file has the ADVANCE to 5. When server
/// 2 joins the table, the release must not let any server issue 3.
#[test]
fn no_release_in_a_table_undoes_an_advance_that_was_made_in_doubt() {
    for resumes in [false, true] {
        let (mut world, name) = (World::new(CHANGING), name("plain"));
        let advance = |seq| Operation::Advance(AdvanceTo::Seq(seq));
        world.promote(2);
        join_table(&mut world, 0);
        world.complete(0, &name, advance(1)).unwrap();
        assert_eq!(next(&mut world, 0, &name), "2");
        let node = &mut world.nodes[0];
        node.engine.stop(&mut node.machine);

        world.complete(2, &name, advance(5)).unwrap();
        if resumes {
            world.nodes[2].resume(0);
            world.settle();
        }
        world.nodes[2].machine.config.url = Some(0);
        world.restart(2);
        world.settle_slowly();
        // Server 2 has withdrawn the release from the row, so server 0 cannot take it either.
        world.restart(0);
        world.settle_slowly();
        assert_eq!(next(&mut world, 0, &name), "13", "{resumes}");
    }
}

#[test]
fn a_failover_is_aborted_if_the_primary_has_just_moved_to_the_sql_ledger() {
    let (mut world, name) = (World::new(CHANGING), name("plain"));
    // All of this happens in one turn, so the replicas still believe that the local ledger is in use. If the replica
    // took over with its own ledger file, it would not know the IDs that came from the table.
    world.nodes[0].set_url(Some(0));
    world.call(0, &name, NEXT, Caller::Script).unwrap();
    world.fail_over(1, FailoverMode::Normal);
    world.settle_slowly();
    assert!(world.nodes[0].has_authority() && world.nodes[1].is_replica());
}

/// Server 2 issues 03-1 from the table while its disk hangs, so its ledger file never learns of that ID. It restarts
/// without the URL. If it then issued under its node ID, it would repeat 03-1.
#[test]
fn a_server_that_may_have_issued_from_a_table_does_not_issue_in_doubt_under_its_node_id() {
    let mut world = World::new(CHANGING_WITH_NODE_IDS);
    let name = name("noded");
    join_table(&mut world, 0);
    world.nodes[2].set_url(Some(0));
    world.settle_slowly();
    world.nodes[2].machine.disk.health = SimHealth::Hangs;
    world.promote(2);
    assert_eq!(next(&mut world, 2, &name), "03-1");
    world.nodes[2].machine.config.url = None;
    world.restart(2);
    let refusal = world.complete(2, &name, NEXT).unwrap_err();
    assert_eq!(refusal.cause, Cause::Doubt);
}

#[test]
fn a_script_is_refused_if_another_clients_advance_moves_the_counter_after_its_get() {
    let (mut world, name) = (two_primaries(), name("listed"));
    for index in PRIMARIES {
        world
            .complete(index, &name, issue(&name, 1, Verb::Segment))
            .unwrap();
    }
    begin(&mut world, 0, &name, Operation::Advance(AdvanceTo::Seq(70)));
    world.nodes[0].turn();
    world.nodes[0].machine.run_thread(usize::MAX);
    // The ADVANCE's ledger write has lost to the other primary's reservation, and is sent again.
    world.nodes[0].turn();
    let refusal = world.get_and_incrby(0, &name, 100).unwrap_err();
    assert!(refusal.message.contains("has moved"), "{refusal}");
    world.settle();
    assert_eq!(world.get_and_incrby(0, &name, 100), Ok(71..=170));
}

/// The key was listed a moment ago, so it still holds a generator. Turning that into a string in the middle of the
/// script would hide that the counter has jumped over the other primary's numbers.
#[test]
fn a_script_notices_a_jump_while_its_listed_key_still_holds_a_generator() {
    let (mut world, name) = (two_primaries(), name("listed"));
    let configure = |world: &mut World, settings| {
        let node = &mut world.nodes[0];
        node.engine.configure(settings, &mut node.machine);
    };
    let with_pattern = world.nodes[0].machine.config.settings.clone();
    let mut without_pattern = with_pattern.clone();
    without_pattern.listed.patterns.clear();
    world.nodes[0].run_key_command(SimKeyCommand::Delete(name.clone()));
    configure(&mut world, without_pattern);
    world.settle_slowly();
    world.take_one(0, &name);
    world.wait_ms(IDLE.as_millis() as u64 + 1000);
    world.take_one(2, &name);
    assert_eq!(world.nodes[0].machine.string(&name), None);

    configure(&mut world, with_pattern);
    let refusal = world.get_and_incrby(0, &name, 100).unwrap_err();
    assert!(refusal.message.contains("has moved"), "{refusal}");
    assert!(world.get_and_incrby(0, &name, 100).is_ok());
}

/// A change of settings queues a persistent state, and then the ledger file is deleted. That state is written to the
/// new, empty file. After a crash, the server must still see that the file lacks its records.
#[test]
fn a_persistent_state_that_was_queued_before_the_file_was_lost_does_not_hide_the_loss() {
    let (mut world, name) = (World::new(0), name("plain"));
    assert_eq!(next(&mut world, 0, &name), "1");
    let node = &mut world.nodes[0];
    let mut settings = node.machine.config.settings.clone();
    settings.listed.prefixes.push(b"new:".into());
    node.engine.configure(settings, &mut node.machine);
    node.machine.disk.lose_file();
    node.machine.disk.commit();
    world.restart(0);
    assert_eq!(world.nodes[0].access().doubt(), Some(Doubt::LostFileInUse));
    world.restore_service(0);
    assert_ne!(next(&mut world, 0, &name), "1");
}

/// Before a key stops being listed, the server must read the table and raise the key's string. An emptied table gives
/// no rows, and that must not count as a reading.
#[test]
fn a_key_stays_listed_while_the_table_is_emptied() {
    let (mut world, name) = (two_primaries(), name("listed"));
    for index in PRIMARIES {
        world
            .complete(index, &name, issue(&name, 1, Verb::Segment))
            .unwrap();
    }
    let node = &mut world.nodes[0];
    node.machine.config.databases[0].borrow_mut().table = Some(Default::default());
    let mut settings = node.machine.config.settings.clone();
    settings.listed = Default::default();
    node.engine.configure(settings, &mut node.machine);
    world.settle();
    // The key's string is still below the number that the other primary has issued.
    assert!(world.nodes[0].is_listed(&name) && world.nodes[0].is_in_doubt());
}

/// Otherwise the server could issue IDs from the table, restart without the URL, and find no sign of those IDs.
#[test]
fn a_promoted_replica_issues_from_a_table_only_after_its_ledger_file_has_recorded_that_table() {
    let mut world = World::new(CHANGING);
    world.nodes[2].machine.disk.health = SimHealth::Hangs;
    join_table(&mut world, 0);
    world.nodes[2].set_url(Some(0));
    world.settle_slowly();
    world.promote(2);
    world.settle_slowly();
    assert!(!world.nodes[2].has_authority());
    world.fix(2);
    world.settle();
    assert!(world.nodes[2].has_authority());
}

#[test]
fn the_advice_for_a_half_filled_table_and_for_another_table_ends_the_doubt() {
    let mut world = World::new(CHANGING);
    world.nodes[0].set_url(Some(0));
    world.nodes[0].machine.run_thread(usize::MAX);
    world.nodes[0].turn();
    world.nodes[0].machine.run_thread(usize::MAX);
    world.nodes[0].machine.network.set(SimHealth::Hangs);
    world.nodes[2].set_url(Some(0));
    world.promote(2);
    world.settle();
    assert_eq!(world.nodes[2].access().doubt(), Some(Doubt::TableFilling));
    world.fix(0);
    world.settle_slowly();
    assert!(world.nodes[2].has_authority());

    world.nodes[OUTSIDER].set_url(Some(1));
    world.settle_slowly();
    for (url, doubt) in [(1, Some(Doubt::OtherTable)), (0, None)] {
        world.nodes[2].machine.config.url = Some(url);
        world.restart(2);
        world.settle_slowly();
        assert_eq!(world.nodes[2].access().doubt(), doubt);
    }
    next(&mut world, 2, &name("plain"));
}
