//! What goes wrong. With the file ledger, a fault that the guarantees list as an exception is left out.

use super::clients::KINDS;
use super::keyspace::{Dump, KeyCommand};
use super::machine::{Directory, Health};
use super::node::Node;
use super::world::{Flaw, Ledgers, World};
use crate::engine::Mark;
use crate::id::calendar::DAY_MS;
use crate::stored::name::Name;

#[derive(Clone, Copy, Debug)]
enum Fault {
    Crash,
    /// The whole shard crashes just after its replicas have acknowledged, and this one is promoted.
    PowerCut,
    Restart,
    /// A restart, clean or not, with the other kind of ledger.
    ChangeLedger,
    Save,
    Wipe,
    LoseLedgerInUse,
    CopyDirectory,
    Disk(Health),
    Database(Health),
    LateCommit,
    CutLink,
    AttachTool,
    Promote,
    Demote,
    LowerMinReplicas,
    /// With no replica and `min-replicas` 0, and then a crash to an RDB at the replica's offset.
    ServeAlone,
    MoveSlot,
    Pause,
    StepClock,
    NextDay,
    Mend,
}

const FAULTS: &[Fault] = {
    use Fault::*;
    &[
        Crash,
        Crash,
        PowerCut,
        Restart,
        ChangeLedger,
        ChangeLedger,
        Save,
        Save,
        Wipe,
        LoseLedgerInUse,
        CopyDirectory,
        Disk(Health::Hangs),
        Disk(Health::Fails),
        Database(Health::Hangs),
        Database(Health::Fails),
        LateCommit,
        CutLink,
        AttachTool,
        Promote,
        Promote,
        Demote,
        Demote,
        Demote,
        Demote,
        LowerMinReplicas,
        ServeAlone,
        MoveSlot,
        Pause,
        StepClock,
        NextDay,
        Mend,
        Mend,
        Mend,
        Mend,
        Mend,
        Mend,
    ]
};

impl World {
    pub fn run_fault(&mut self, index: usize) {
        let fault = *self.random.choice(FAULTS).unwrap();
        if self.is_allowed(fault, index) {
            self.trace(format_args!("{index} {fault:?}"));
            self.faults += u64::from(!matches!(fault, Fault::Save | Fault::Mend));
            self.inflict(fault, index);
        }
    }

    /// The other servers of a node's shard.
    fn partners(&self, index: usize) -> impl Iterator<Item = usize> + use<> {
        (self.shard(index / self.shard_size)).filter(move |&other| other != index)
    }

    fn is_allowed(&mut self, fault: Fault, index: usize) -> bool {
        let is_in_doubt = self.nodes[index].is_in_doubt();
        let (node, ledgers) = (&self.nodes[index].machine, self.ledgers);
        let others = || self.partners(index).map(|other| &self.nodes[other].machine);
        let is_covered = node.config.has_url || !self.is_exposed[index / self.shard_size];
        let are_others_whole = others().all(|other| other.directory.mark.is_none());
        let is_only_primary = !node.is_replica() && others().all(|other| other.is_replica());
        match fault {
            Fault::Promote | Fault::PowerCut if self.is_unvouched[index / self.shard_size] => false,
            Fault::Promote | Fault::PowerCut => {
                node.is_replica() && (is_covered || self.flaw == Some(Flaw::PromotesUncovered))
            }
            Fault::Demote => !node.is_replica() && !is_only_primary,
            Fault::ChangeLedger => ledgers == Ledgers::Changing && !is_in_doubt,
            Fault::Wipe | Fault::LoseLedgerInUse => {
                let is_held = node.config.settings.holds_in_doubt || node.is_replica();
                ledgers == Ledgers::Shared
                    || ledgers == Ledgers::File && is_held && is_covered && are_others_whole
            }
            Fault::CopyDirectory => ledgers == Ledgers::Shared,
            Fault::Database(_) | Fault::LateCommit => ledgers != Ledgers::File,
            Fault::LowerMinReplicas | Fault::ServeAlone => {
                ledgers == Ledgers::File
                    && is_only_primary
                    && node.directory.mark.is_none()
                    && are_others_whole
            }
            Fault::MoveSlot => ledgers == Ledgers::File && self.is_sound(0) && self.is_sound(1),
            _ => true,
        }
    }

    /// Whether the shard is as the manual asks before a reshard.
    fn is_sound(&self, shard: usize) -> bool {
        let nodes = &self.nodes[self.shard(shard)];
        let is_healthy = |Node { machine, .. }: &Node| {
            machine.disk == Health::Works && machine.directory.mark.is_none() && !machine.is_paused
        };
        let leads =
            |index: usize| (self.partners(index)).all(|it| self.nodes[index].is_followed_by(it));
        nodes.iter().all(is_healthy) && self.shard(shard).any(leads) && !self.is_exposed[shard]
    }

    fn inflict(&mut self, fault: Fault, index: usize) {
        let Node {
            engine,
            machine: node,
            ..
        } = &mut self.nodes[index];
        match fault {
            Fault::Crash => {
                if self.flaw == Some(Flaw::DiskLies) {
                    node.directory.ledger.get_or_insert_default().clear();
                }
                self.restart(index);
            }
            Fault::PowerCut => {
                let primary = node.config.primary.unwrap();
                (0..10).for_each(|_| self.run_client());
                for _ in 0..4 {
                    self.nodes[primary].machine.commit(usize::MAX);
                    self.nodes[primary].turn();
                    (self.partners(primary)).for_each(|it| self.replicate_to(it, usize::MAX));
                }
                (self.shard(index / self.shard_size)).for_each(|each| self.restart(each));
                self.promote(index);
            }
            Fault::Restart => {
                engine.stop(node);
                self.restart(index);
            }
            Fault::ChangeLedger => {
                if self.random.bool() {
                    engine.stop(node);
                }
                if self.flaw == Some(Flaw::MarkIsRemoved) {
                    node.directory.mark = None;
                }
                node.config.has_url ^= true;
                node.config.settings.min_replicas = if node.config.has_url {
                    0
                } else {
                    self.shard_size - 1
                };
                self.is_exposed[0] |= !node.is_replica();
                self.restart(index);
            }
            Fault::Save => {
                self.nodes[index].machine.directory.rdb = Some(self.nodes[index].snapshot())
            }
            Fault::Wipe => {
                let rdb = node.directory.rdb.take().filter(|_| self.random.bool());
                node.directory = Directory {
                    rdb,
                    ..Directory::default()
                };
                self.restart(index);
            }
            Fault::LoseLedgerInUse => {
                node.directory.ledger = Some(Default::default());
                node.directory.mark.get_or_insert(Mark::Primary);
                node.progress.file.losses += 1;
            }
            Fault::CopyDirectory => {
                let source = self.random.usize(..self.outsider());
                self.nodes[index].machine.directory = self.nodes[source].machine.directory.clone();
                self.restart(index);
            }
            Fault::Disk(health) => node.disk = health,
            Fault::Database(health) => node.database = health,
            Fault::LateCommit if self.flaw == Some(Flaw::DatabaseForgets) => {
                self.database.borrow_mut().rows.clear()
            }
            Fault::LateCommit => {
                let mut database = self.database.borrow_mut();
                for claim in std::mem::take(&mut database.abandoned) {
                    if self.random.bool() {
                        database.run(&claim);
                    }
                }
            }
            Fault::CutLink => self.cut_link(index),
            Fault::AttachTool => node.has_tool = true,
            Fault::Promote => self.promote(index),
            Fault::Demote => {
                let primary = self
                    .partners(index)
                    .find(|&it| !self.nodes[it].is_replica());
                self.demote(index, primary.unwrap());
            }
            Fault::LowerMinReplicas => {
                self.is_exposed[index / self.shard_size] = true;
                self.set_min_replicas(index, 0);
            }
            Fault::ServeAlone => {
                self.inflict(Fault::Save, index);
                self.inflict(Fault::LowerMinReplicas, index);
                (0..20).for_each(|_| self.run_client());
                self.record_replies();
                self.mend(index);
                self.restart(index);
            }
            Fault::MoveSlot => self.move_slot(),
            Fault::Pause => node.is_paused = true,
            Fault::StepClock => self.skews_ms[index] = self.random.i64(-15_000..15_000),
            Fault::NextDay => self.now.wall_ms = (self.now.wall_ms / DAY_MS + 2) * DAY_MS - 3000,
            Fault::Mend => self.mend(index),
        }
    }

    fn interrupt(&mut self, index: usize) {
        self.allow_gap();
        self.terms[index] += self.nodes.len();
        self.cut_link(index);
    }

    pub fn restart(&mut self, index: usize) {
        self.interrupt(index);
        let old = &mut self.nodes[index].machine;
        (self.database.borrow_mut().abandoned).extend(old.claims.drain(..));
        let (config, directory) = (old.config.clone(), std::mem::take(&mut old.directory));
        self.nodes[index] = Node::start(config, directory, old.now, self.random.u64(..));
    }

    /// A replica loses its link, which its primary may not notice.
    fn cut_link(&mut self, index: usize) {
        for primary in self.partners(index) {
            let followers = &mut self.nodes[primary].machine.followers;
            match followers.get_mut(&index) {
                Some(follower) if self.random.bool() => follower.is_silent = true,
                _ => _ = followers.remove(&index),
            }
        }
    }

    fn promote(&mut self, index: usize) {
        let old = self.nodes[index].machine.config.primary.unwrap();
        self.interrupt(index);
        self.nodes[index].change_role(None);
        self.is_exposed[index / self.shard_size] |= self.nodes[index].machine.config.has_url;
        if self.ledgers == Ledgers::Changing {
            // Two primaries of different kinds know nothing of each other.
            self.demote(old, index);
        }
    }

    /// Its replicas go along.
    fn demote(&mut self, index: usize, primary: usize) {
        let is_follower = |&it: &usize| self.nodes[it].machine.config.primary == Some(index);
        for each in self
            .partners(index)
            .filter(is_follower)
            .chain([index])
            .collect::<Vec<_>>()
        {
            self.interrupt(each);
            self.nodes[each].change_role(Some(primary));
        }
    }

    fn set_min_replicas(&mut self, index: usize, replicas: usize) {
        let Node {
            engine,
            machine,
            waiting,
            ..
        } = &mut self.nodes[index];
        for (name, gaps) in &mut self.gaps {
            if machine.config.settings.min_replicas != replicas
                && waiting.values().any(|call| call.0 == *name)
            {
                gaps.note_change_of_min_replicas();
            }
        }
        machine.config.settings.min_replicas = replicas;
        engine.configure(machine.config.settings.clone(), machine);
    }

    fn mend(&mut self, index: usize) {
        let node = &mut self.nodes[index].machine;
        (node.disk, node.database, node.is_paused) = (Health::Works, Health::Works, false);
        if !node.config.has_url {
            self.set_min_replicas(index, self.shard_size - 1);
        }
    }

    /// A shard's primary. Of several, one that clients had better use.
    pub fn primary_of(&mut self, shard: usize) -> usize {
        let rank = |&index: &usize| {
            (
                self.nodes[index].is_replica(),
                self.nodes[index].is_in_doubt(),
            )
        };
        (shard * self.shard_size..(shard + 1) * self.shard_size)
            .min_by_key(rank)
            .unwrap()
    }

    fn move_slot(&mut self) {
        self.settle();
        let key = self.random.usize(..KINDS.len());
        let [from, to] =
            [self.owners[key], 1 - self.owners[key]].map(|shard| self.primary_of(shard));
        let names = [0, 1].map(|db| Name::new(db, KINDS[key].key.as_bytes()));
        let is_served = KINDS[key].key.starts_with("served");
        // As the manual says, a counter's key must exist and must not have just been lowered.
        let carries_its_generator = |name: &Name, dump: &Dump| match dump {
            Dump::Generator(..) => true,
            Dump::String(_) => is_served && !self.overwritten.contains(&(from, name.clone())),
        };
        let [Some(first), Some(second)] = names.each_ref().map(|name| {
            self.nodes[from]
                .dump(name)
                .filter(|dump| carries_its_generator(name, dump))
        }) else {
            return;
        };
        for (name, dump) in names.into_iter().zip([first, second]) {
            self.nodes[to].run_key_command(KeyCommand::Restore(name.clone(), dump));
            self.nodes[from].run_key_command(KeyCommand::Delete(name));
        }
        self.assign_slot(key, to / self.shard_size);
        self.allow_gap();
        self.settle();
    }

    /// Does what the manual tells an operator to do.
    pub fn end_faults(&mut self) {
        (0..self.outsider()).for_each(|index| self.mend(index));
        self.pass_time(2000);
        for shard in 0..2 {
            let primary = self.primary_of(shard);
            for other in self.partners(primary) {
                if !self.nodes[other].is_replica() {
                    self.demote(other, primary);
                }
            }
            self.settle();
            if self.nodes[primary].is_in_doubt() {
                self.recover_from_doubt(primary);
            } else if !self.nodes[primary].machine.config.settings.doubt_holds() {
                self.resume(primary);
            }
        }
        self.settle();
    }
}
