//! An operator runs `idgen-cli recover`, from the right server or from a wrong one. If the promoted replica accepts the
//! records, it must then issue IDs, and none may repeat.

use super::checker::DROPPED_DB;
use super::clients::names;
use super::disk::SimHealth;
use super::failovers::FailoverMode;
use super::node::Caller;
use super::scenarios::{name, next};
use super::world::{Expected, Flaw, SERVERS, World};
use crate::engine::WaitMode;
use crate::engine::testing::{Advice, Doubt};
use crate::id::error::Result;
use crate::stored::name::Name;

impl World {
    /// The primary issues some IDs that its replica `index` does not hear of, and dies. Sentinel promotes that replica,
    /// and makes the other servers follow it. The operator tries to recover from any server, and then from the old
    /// primary.
    pub fn lose_primary_and_recover(&mut self, index: usize) {
        let old_primary = self.nodes[index].machine.config.primary.unwrap();
        // The old primary must be the only server with authority. No server can see that, so idgen-cli tells the
        // operator to make sure of it.
        let is_the_only_issuer =
            |world: &mut Self, it: usize| world.nodes[it].has_authority() == (it == old_primary);
        if !SERVERS.into_iter().all(|it| is_the_only_issuer(self, it)) {
            return;
        }
        self.fix(old_primary);
        self.settle();
        let has_heard_of_it = self.has_caught_up(index, old_primary);
        for _ in 0..self.random.usize(..20) {
            self.run_client();
            self.nodes[old_primary].machine.disk.commit();
            self.nodes[old_primary].turn();
            self.record_replies();
        }
        // The replica may have missed a DROP, and a recovery does not copy a DROP. The dropped generator then comes
        // back, and may repeat its IDs. That is also so if its key has been given a new generator since.
        for name in names().filter(|name| name.parts().0 == DROPPED_DB) {
            let record = self.nodes[old_primary].record(&name).unwrap_or_default();
            self.checker
                .note_dropped(&name, |it| record.tombstones.contains(&it));
        }
        let has_complete_file = !self.nodes[old_primary].machine.disk.lacks_records();
        self.restart(old_primary);
        self.promote(index);
        for other in SERVERS.filter(|&it| it != index) {
            self.fix(other);
            self.demote(other, index);
        }
        self.fix(index);
        self.settle();
        if !has_heard_of_it {
            return;
        }

        let any = self.random.usize(SERVERS);
        let is_promotion = self.nodes[index].access().doubt() == Some(Doubt::Promoted);
        match self
            .copy_records(any, index)
            .or_else(|_| self.copy_records(old_primary, index))
        {
            Ok(()) => {
                assert!(
                    self.nodes[index].has_authority(),
                    "the recovery has not ended the doubt"
                );
                self.expected[index] = Expected::Issues;
                self.totals.recoveries += 1;
                assert_eq!(Doubt::Promoted.first_advice().0, Advice::Recover);
                self.totals.doubts_ended.insert(Doubt::Promoted);
            }
            Err(refusal) => {
                self.trace(format_args!("{index} refuses to recover: {refusal}"));
                // The replica may also have heard of a third server's ledger, for example while that server was in
                // doubt. The old primary's ledger does not cover that ledger, so the refusal is then right.
                let used_ledgers =
                    |it: usize| self.nodes[it].engine.authority().used_ledgers().len();
                let knows_other_ledger = used_ledgers(index) > 1 || used_ledgers(old_primary) > 2;
                let must_be_accepted = is_promotion && has_complete_file && !knows_other_ledger;
                assert!(
                    self.flaw.is_some() || !must_be_accepted,
                    "the former primary's ledger was refused: {refusal}"
                );
            }
        }
    }

    /// Copies the records page by page, as `idgen-cli recover` does. The servers go on between the pages.
    pub fn copy_records(&mut self, from: usize, to: usize) -> Result<()> {
        let mut start = 0;
        while !self.copy_page(from, to, &mut start)? {
            let any = self.random.usize(SERVERS);
            self.run_background(any);
        }
        Ok(())
    }

    /// Copies the page at `start`, and moves `start` on. Returns whether that page was the last.
    fn copy_page(&mut self, from: usize, to: usize, start: &mut usize) -> Result<bool> {
        let mut page = self.nodes[from].engine.record_page(*start);
        if self.flaw == Some(Flaw::RecoversNoRecords) {
            page.records.clear();
        }
        *start = page.end as usize;
        let node = &mut self.nodes[to];
        match node
            .engine
            .recover(&page, WaitMode::BlockClient, &mut node.machine)
        {
            Some(reply) => _ = reply?,
            None => {
                let call = node.machine.last_blocked;
                node.waiting.insert(call, (Name::new(0, b""), 0));
                self.wait_for_reply(to, call)?;
            }
        }
        Ok(page.is_last)
    }

    /// Server 0 reserves the IDs 1 to 11 of `plain`, and issues 1 to 3. Server 1 hears nothing of that, and is
    /// promoted.
    fn with_lost_primary() -> Self {
        let mut world = Self::new(0);
        world.nodes[0].machine.followers.clear();
        for _ in 0..3 {
            world
                .call(0, &name("plain"), super::scenarios::NEXT, Caller::Script)
                .unwrap();
        }
        world.promote(1);
        world
    }

    #[track_caller]
    fn assert_recovery_is_refused(&mut self, from: usize, cause: &str) {
        self.settle();
        let refusal = self.copy_records(from, 1).unwrap_err();
        assert!(refusal.message.contains(cause), "{refusal}");
        assert!(self.nodes[1].is_in_doubt());
    }
}

#[test]
fn only_the_former_primary_can_end_the_doubt_and_only_as_a_replica() {
    let mut world = World::with_lost_primary();
    world.demote(2, 1);
    world.assert_recovery_is_refused(0, "is a primary");
    world.assert_recovery_is_refused(2, "does not cover this doubt");
    world.demote(0, 1);
    world.copy_records(0, 1).unwrap();
    assert_eq!(next(&mut world, 1, &name("plain")), "12");
}

#[test]
fn a_copied_or_half_rewritten_ledger_file_cannot_end_the_doubt() {
    let mut world = World::with_lost_primary();
    world.demote(0, 1);
    let mut copy = world.nodes[0].machine.directory();
    copy.ledger.as_mut().unwrap().header.is_copy = true;
    world.start(0, copy);
    world.assert_recovery_is_refused(0, "does not cover this doubt");

    let mut world = World::with_lost_primary();
    world.demote(0, 1);
    world.settle();
    let node = &mut world.nodes[0];
    node.machine.disk.lose_file();
    node.machine.disk.commit();
    node.machine.disk.health = SimHealth::Hangs;
    world.restart(0);
    world.assert_recovery_is_refused(0, "does not cover this doubt");
}

#[test]
fn a_primary_that_has_handed_over_to_a_third_server_cannot_end_the_doubt() {
    let mut world = World::with_lost_primary();
    world.settle();
    world.fail_over(2, FailoverMode::Normal);
    world.settle();
    assert!(world.nodes[2].has_authority());
    world.demote(0, 1);
    world.assert_recovery_is_refused(0, "handed over to a third server");
}

#[test]
fn a_recovery_that_is_interrupted_starts_over() {
    for restarted in [0, 1] {
        let mut world = World::with_lost_primary();
        world.demote(0, 1);
        let mut start = 0;
        assert_eq!(world.copy_page(0, 1, &mut start), Ok(false));
        world.restart(restarted);
        let refusal = world.copy_page(0, 1, &mut start).unwrap_err();
        assert!(
            refusal.message.contains("Run idgen-cli recover again"),
            "{refusal}"
        );
        world.copy_records(0, 1).unwrap();
        assert_eq!(next(&mut world, 1, &name("plain")), "12");
    }
}
