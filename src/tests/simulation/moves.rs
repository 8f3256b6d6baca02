//! Moves to another ledger by CONFIG SET: one as a random fault, and tests that interrupt a move at each of its steps.
//!
//! After an interrupted move, the server must issue IDs again without IDGEN.RESUME.

use super::checker::DROPPED_DB;
use super::clients::names;
use super::node::{Caller, SimNode};
use super::scenarios::{name, next_number, segment, two_primaries};
use super::world::{SERVERS, World};
use crate::engine::Access;
use crate::engine::testing::Doubt;
use crate::ledger::database::row::IDENTITY_ROW;
use crate::stored::Stored;
use crate::stored::identity::{Identity, LedgerVersion, Stage};
use crate::stored::name::Name;

impl World {
    /// The primary `index` moves to the URL that the operator wants, while clients keep calling. Sometimes the operator
    /// has first restored a dump of the old table at the new URL.
    pub fn move_ledger(&mut self, index: usize) {
        let node = &self.nodes[index].machine;
        let (from, databases) = (node.config.url, node.config.databases.clone());
        let has_dump = self.random.u32(..4) == 0 && !self.table_has_rows(self.url);
        if let (true, Some(from), Some(to)) = (has_dump, from, self.url) {
            databases[to].borrow_mut().table = databases[from].borrow().table.clone();
            (0..10).for_each(|_| self.run_client());
        }
        if self.table_has_rows(self.url) {
            self.allow_dropped_generators_back(index);
        }
        let is_undisturbed = has_dump || self.random.bool();
        if is_undisturbed {
            self.fix(index);
            self.settle_slowly();
        }
        let must_issue = self.nodes[index].has_authority() && !self.is_table_of_a_stranger(index);
        self.nodes[index].set_url(self.url);
        // The gap comes when the new table takes over, and the server may issue many IDs before that.
        self.allow_later_gap();
        self.totals.moves += 1;
        for _ in 0..if is_undisturbed { 60 } else { 0 } {
            self.run_client();
            let any = self.random.usize(SERVERS);
            self.run_background(any);
        }
        if is_undisturbed {
            self.settle_slowly();
            assert!(
                self.flaw.is_some() || !must_issue || self.nodes[index].has_authority(),
                "a move has ended in doubt"
            );
        }
    }

    /// An old table has the rows of generators that were dropped after it was retired. A move back to that table can
    /// bring them back, and their IDs may then repeat as after any DROP.
    fn allow_dropped_generators_back(&mut self, index: usize) {
        self.record_replies();
        for name in names().filter(|name| name.parts().0 == DROPPED_DB) {
            let record = self.nodes[index].record(&name).unwrap_or_default();
            let is_dropped = |other| record.incarnations().all(|live| live != other);
            self.checker.note_dropped(&name, is_dropped);
        }
    }

    /// Settles until no server is moving its ledger, and the others have seen the result. It gives up after a while,
    /// because a move can also be held back.
    pub fn settle_until_moves_end(&mut self) {
        for _ in 0..6 {
            let was_changing = self.nodes.iter().any(SimNode::is_changing_ledger);
            self.settle_slowly();
            if !was_changing {
                return;
            }
        }
    }

    /// Whether the wanted table was retired or left half filled by a move that is not in this server's own history, as
    /// can happen after a RESUME. A ledger that this server does not know then has the table's records, so a doubt is
    /// right.
    fn is_table_of_a_stranger(&self, index: usize) -> bool {
        let node = &self.nodes[index];
        let identity = self.url.and_then(|url| {
            let database = node.machine.config.databases[url].borrow();
            Identity::decode(&database.table.as_ref()?.get(&IDENTITY_ROW)?.record)
        });
        let own_file = node.machine.disk.contents.header.persistent.file;
        identity
            .zip(node.engine.snapshot_header())
            .is_some_and(|(table, own)| {
                let is_unusable = match table.stage {
                    Stage::Open => false,
                    Stage::Filling(by_file) => by_file != own_file,
                    Stage::Retired => true,
                };
                is_unusable && !own.taken_over.covers(LedgerVersion::Table(table.id))
            })
    }
}

const MOVER: usize = 0;
const OTHER: usize = 2;

#[derive(Clone, Copy, Debug)]
enum Interruption {
    DroppedConnections,
    /// Both databases are down for long enough to cause doubt.
    Outage,
    /// The server crashes before CONFIG REWRITE, so it starts with the old URL.
    CrashToOldUrl,
    CrashToNewUrl,
    /// The operator sets the old URL again.
    SecondThoughts,
    /// One row of the old table cannot be decoded for a while.
    DamagedRow,
}

/// A generator that the moving server has never used. Only the other primary and the old table know it, so its IDs
/// would start again at 1 if the move lost its row.
fn unmet() -> Name {
    name("unmet")
}

/// Begins a move to the URL `to`, and runs it for up to `steps` half round trips. Returns whether the move has ended.
fn move_for(steps: usize, to: Option<usize>, world: &mut World) -> bool {
    let before = world.nodes[MOVER].access();
    world.nodes[MOVER].set_url(to);
    for step in 0..steps {
        let node = &mut world.nodes[MOVER];
        node.machine.run_thread(1);
        node.turn();
        if step % 5 == 4 {
            node.machine.disk.commit();
        }
        if node.has_authority()
            && node.access() != before
            && !node.engine.report(&mut node.machine).is_refilling
        {
            return true;
        }
        world.pass_time(1);
    }
    false
}

fn interrupt(how: Interruption, to: Option<usize>, world: &mut World) {
    let databases = world.nodes[MOVER].machine.config.databases.clone();
    match how {
        Interruption::DroppedConnections => databases
            .iter()
            .for_each(|it| it.borrow_mut().drop_connections()),
        Interruption::Outage => {
            for is_down in [true, false] {
                databases
                    .iter()
                    .for_each(|it| it.borrow_mut().is_down = is_down);
                (0..2).for_each(|_| world.settle_slowly());
            }
        }
        Interruption::CrashToOldUrl => {
            world.nodes[MOVER].machine.config.url = Some(0);
            world.restart(MOVER);
            world.settle_slowly();
        }
        Interruption::CrashToNewUrl => world.restart(MOVER),
        Interruption::SecondThoughts => {
            world.nodes[MOVER].set_url(Some(0));
            (0..2).for_each(|_| world.settle_slowly());
            next_number(world, MOVER, &unmet());
        }
        Interruption::DamagedRow => {
            let id = unmet().digest();
            let swap = |record: Vec<u8>| {
                let mut database = databases[0].borrow_mut();
                std::mem::replace(
                    &mut database
                        .table
                        .as_mut()
                        .unwrap()
                        .get_mut(&id)
                        .unwrap()
                        .record,
                    record,
                )
            };
            let intact = swap(vec![0xff]);
            (0..2).for_each(|_| world.settle_slowly());
            next_number(world, MOVER, &name("made meanwhile"));
            swap(intact);
        }
    }
    world.nodes[MOVER].set_url(to);
    (0..2).for_each(|_| world.settle_slowly());
}

fn interrupt_at_every_step(how: Interruption) {
    for to in [Some(1), None] {
        for steps in 0.. {
            let mut world = two_primaries();
            world.settle_slowly();
            for index in [MOVER, OTHER] {
                next_number(&mut world, index, &name("plain"));
            }
            next_number(&mut world, OTHER, &unmet());
            let has_ended = move_for(steps, to, &mut world);
            interrupt(how, to, &mut world);
            let access = world.nodes[MOVER].access();
            assert!(
                access.has_authority(),
                "{access:?} after {how:?} at step {steps} to {to:?}"
            );
            assert_eq!(access == Access::File, to.is_none());
            assert_eq!(
                world.nodes[OTHER].access().doubt(),
                Some(Doubt::TableRetired)
            );
            assert_ne!(next_number(&mut world, MOVER, &unmet()), "1");
            if to.is_some() {
                world.nodes[OTHER].set_url(to);
                world.settle_slowly();
                next_number(&mut world, OTHER, &unmet());
            }
            if has_ended {
                assert!(steps > 20);
                break;
            }
        }
    }
}

#[test]
fn a_move_goes_on_after_a_failure_of_its_databases() {
    interrupt_at_every_step(Interruption::DroppedConnections);
    interrupt_at_every_step(Interruption::Outage);
}

#[test]
fn a_move_goes_on_after_a_crash() {
    interrupt_at_every_step(Interruption::CrashToOldUrl);
    interrupt_at_every_step(Interruption::CrashToNewUrl);
}

#[test]
fn a_move_can_be_called_off_and_a_damaged_row_stops_no_other_generator() {
    interrupt_at_every_step(Interruption::SecondThoughts);
    interrupt_at_every_step(Interruption::DamagedRow);
}

#[test]
fn a_move_that_cannot_begin_leaves_the_old_table_in_service() {
    let mut world = two_primaries();
    let new = world.nodes[MOVER].machine.config.databases[1].clone();
    new.borrow_mut().refuses_create = true;
    world.nodes[MOVER].set_url(Some(1));
    world.settle_slowly();
    for index in [MOVER, OTHER] {
        next_number(&mut world, index, &unmet());
    }
    new.borrow_mut().refuses_create = false;
    world.settle_slowly();
    assert_eq!(
        world.nodes[OTHER].access().doubt(),
        Some(Doubt::TableRetired)
    );
    next_number(&mut world, MOVER, &unmet());
}

#[test]
fn of_two_primaries_that_move_at_once_only_one_gets_the_records() {
    for lead in 0..30 {
        let mut world = two_primaries();
        world.settle_slowly();
        move_for(lead, None, &mut world);
        world.nodes[OTHER].set_url(Some(1));
        for _ in 0..100 {
            for index in [OTHER, MOVER] {
                let node = &mut world.nodes[index];
                node.machine.run_thread(1);
                node.machine.disk.commit();
                node.turn();
            }
        }
        world.settle_slowly();
        assert_ne!(
            world.nodes[MOVER].has_authority(),
            world.nodes[OTHER].has_authority()
        );
    }
}

/// The other primary reserves right after the move has read the old table, and before its own next check of that table.
fn reserve_on_both_sides_of_a_move(mut world: World) {
    world.settle_slowly();
    next_number(&mut world, OTHER, &unmet());
    assert!(move_for(1000, None, &mut world));
    _ = world.call(OTHER, &unmet(), segment(1000), Caller::Script);
    next_number(&mut world, MOVER, &unmet());
}

#[test]
fn no_reservation_commits_in_a_retired_table() {
    reserve_on_both_sides_of_a_move(two_primaries());
}

/// Random runs meet this moment too rarely to show that the checker would notice.
#[test]
#[should_panic(expected = "was issued twice")]
fn a_reservation_in_a_retired_table_would_repeat_ids() {
    let world = two_primaries();
    let database = world.nodes[MOVER].machine.config.databases[0].clone();
    database.borrow_mut().ignores_guards = true;
    reserve_on_both_sides_of_a_move(world);
}
