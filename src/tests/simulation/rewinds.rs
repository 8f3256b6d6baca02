//! An operator advances a generator by mistake, and takes that back with IDGEN.REWIND while other faults go on.

use super::failovers::FailoverMode;
use super::keyspace::SimKeyCommand;
use super::node::{Caller, SimNode};
use super::scenarios::{name, next_number, two_primaries};
use super::world::{Flaw, SERVERS, World};
use crate::engine::testing::Doubt;
use crate::engine::{AdvanceTo, Operation};
use crate::id::error::Cause;
use crate::stored::name::Name;

/// More than all servers together reserve and issue in one run.
const MARGIN: u64 = 1_000_000;

fn rewind(from: u64, to: u64) -> Operation {
    Operation::Rewind {
        from: from.to_string().into(),
        to: to.to_string().into(),
    }
}

impl World {
    /// Advances a generator far above all IDs so far, and rewinds it to a number between those IDs and the mistaken
    /// ones. That number has a [`MARGIN`] on both sides, so the operator has chosen well, and any repeat is idgen's
    /// fault.
    pub fn make_and_take_back_mistake(&mut self, index: usize) {
        let name = Name::new(1, self.random.choice(&self.names).unwrap().parts().1);
        let has_plain_numbers =
            [&b"plain"[..], b"busy", b"counter", b"listed"].contains(&name.parts().1);
        // A generator remembers only its last REWIND. So the operator waits for the replies to an earlier one.
        let has_waiting_call = |node: &SimNode| node.waiting.values().any(|call| call.0 == name);
        if !has_plain_numbers
            || self.checker.has_been_rewound(&name) && self.nodes.iter().any(has_waiting_call)
        {
            return;
        }
        self.record_replies();
        let last_good = match self.flaw {
            Some(Flaw::RewindsTooFar) => 0,
            _ => self.checker.highest_ever() + 2 * MARGIN,
        };
        let mistake = last_good + MARGIN;
        self.checker.note_mistaken(&name, mistake..mistake + MARGIN);
        let advance = Operation::Advance(AdvanceTo::Seq(mistake));
        _ = self.call(index, &name, advance, Caller::Client);
        self.run_for_a_moment();

        let primary = self.nodes[index].machine.config.primary.unwrap_or(index);
        let before = self.nodes[primary].record(&name).unwrap_or_default();
        // A client that has lost its reply sends the command again.
        for _ in 0..2 {
            if !self.nodes[primary].machine.is_paused {
                self.trace(format_args!(
                    "{primary} REWIND {name:?} FROM {mistake} TO {last_good}"
                ));
                self.record_replies();
                self.checker.note_rewound(&name, last_good);
                let caller = if self.random.bool() {
                    Caller::Client
                } else {
                    Caller::Script
                };
                _ = self.call(primary, &name, rewind(mistake, last_good), caller);
            }
            self.run_for_a_moment();
        }
        let after = self.nodes[primary].record(&name).unwrap_or_default();
        self.totals.rewinds += u64::from(after.is_rewound_since(&before));
    }

    fn run_for_a_moment(&mut self) {
        for _ in 0..self.random.usize(..12) {
            self.run_client();
            let any = self.random.usize(SERVERS);
            self.run_background(any);
            self.record_replies();
        }
        if self.random.bool() {
            self.settle();
        }
    }

    fn advance_by_mistake(&mut self, index: usize, name: &Name) {
        let advance = Operation::Advance(AdvanceTo::Seq(MARGIN));
        self.complete(index, name, advance).unwrap();
        self.settle_slowly();
    }
}

#[test]
fn no_older_rdb_aof_or_dump_undoes_a_rewind() {
    for seed in [0, 1] {
        let (mut world, name) = (World::new(seed), name("yet-unused"));
        assert_eq!(next_number(&mut world, 0, &name), "1");
        world.advance_by_mistake(0, &name);
        world.nodes[0].save();
        let dump = world.nodes[0].dump(&name).unwrap();
        let old_directory = world.nodes[0].machine.directory();
        world.complete(0, &name, rewind(MARGIN, 500)).unwrap();

        let mut directory = world.nodes[0].machine.directory();
        (directory.rdb, directory.aof) = (old_directory.rdb, old_directory.aof);
        world.start(0, directory);
        world.settle_slowly();
        world.nodes[0].run_key_command(SimKeyCommand::Restore(name.clone(), dump));
        assert_eq!(next_number(&mut world, 0, &name), "501");

        world.settle_slowly();
        world.fail_over(1, FailoverMode::Normal);
        world.settle_slowly();
        let after_failover: u64 = next_number(&mut world, 1, &name).parse().unwrap();
        assert!((502..600).contains(&after_failover), "{after_failover}");
    }
}

#[test]
fn a_rewind_lowers_the_string_on_every_primary() {
    let (mut world, name) = (two_primaries(), name("listed"));
    for index in [0, 2] {
        world.take_one(index, &name);
    }
    world.advance_by_mistake(0, &name);
    assert_eq!(world.nodes[2].machine.string(&name), Some(MARGIN as i64));
    world.complete(0, &name, rewind(MARGIN, 500)).unwrap();
    world.settle_slowly();
    for index in [0, 1, 2] {
        assert_eq!(world.nodes[index].machine.string(&name), Some(500));
    }
    assert_eq!(world.take_one(2, &name), 501);
}

#[test]
fn a_server_in_doubt_refuses_a_rewind() {
    let (mut world, name) = (World::new(0), name("plain"));
    world.advance_by_mistake(0, &name);
    world.promote(1);
    let refusal = world.complete(1, &name, rewind(MARGIN, 500)).unwrap_err();
    assert_eq!(refusal.cause, Cause::Doubt);
}

#[test]
fn a_rewind_that_a_failover_has_lost_does_not_erase_later_reservations() {
    let (mut world, name) = (World::new(0), name("plain"));
    world.advance_by_mistake(0, &name);
    // Server 2 takes over, so only the other servers hear of the REWIND.
    world.promote(2);
    world.complete(0, &name, rewind(MARGIN, 500)).unwrap();
    world.settle_slowly();
    world.restore_service(2);

    // Server 1 misses server 2's last reservation, and takes over.
    world.promote(1);
    let last: u64 = next_number(&mut world, 2, &name).parse().unwrap();
    for index in [0, 2, 3] {
        world.demote(index, 1);
    }
    world.settle_slowly();
    world.copy_records(2, 1).unwrap();
    let next: u64 = next_number(&mut world, 1, &name).parse().unwrap();
    assert!(next > last, "{next} after {last}");
}

/// Server 2 has missed the REWIND, and so raises the incarnation that the REWIND has dropped. The table that it joins
/// has the tombstone, but lacks the last IDs of the new incarnation.
#[test]
fn a_rewind_that_a_server_in_doubt_has_missed_does_not_undo_the_operators_advance() {
    for has_seen_mistake in [false, true] {
        let (mut world, name) = (two_primaries(), name("plain"));
        if has_seen_mistake {
            world.advance_by_mistake(0, &name);
        }
        world.nodes[2].machine.config.url = None;
        world.restart(2);
        world.advance_by_mistake(0, &name);
        world.complete(0, &name, rewind(MARGIN, 500)).unwrap();
        world.nodes[0].set_url(None);
        world.settle_slowly();
        assert_eq!(next_number(&mut world, 0, &name), "501");

        world.nodes[2].set_url(Some(0));
        world.settle_slowly();
        assert_eq!(world.nodes[2].access().doubt(), Some(Doubt::TableRetired));
        let advance = Operation::Advance(AdvanceTo::Seq(501));
        world.complete(2, &name, advance).unwrap();
        let call = world.nodes[2].resume(0);
        world.wait_for_reply(2, call).unwrap();
        let next: u64 = next_number(&mut world, 2, &name).parse().unwrap();
        assert!(next > 501, "{next}");
    }
}
