//! Two shards of two or three servers each, an unrelated server that exchanges dumps with them, and time.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::rc::Rc;
use std::time::Duration;

use super::checker::Checker;
use super::clients::{KINDS, measured_names, names};
use super::database::Database;
use super::gaps::Gaps;
use super::keyspace::Dump;
use super::machine::{Config, Directory};
use super::node::Node;
use crate::engine::driver::Now;
use crate::engine::testing::Horizon;
use crate::engine::{ServedKeys, Settings};
use crate::id::calendar::DAY_MS;
use crate::stored::name::Name;
use crate::tests::arbitrary::START_MS;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Ledgers {
    /// With `min-replicas`.
    File,
    Shared,
    /// A restart may add or remove the URL. Only the first shard is used.
    Changing,
}

/// A condition of the promise that is broken on purpose.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Flaw {
    DiskLies,
    PromotesUncovered,
    DatabaseForgets,
    HandBackStays,
    MarkIsRemoved,
    ReservesMore,
    RepliesOutOfOrder,
}

#[derive(Debug, PartialEq)]
pub struct Totals {
    pub ids: u64,
    pub faults: u64,
}

pub struct World {
    pub random: fastrand::Rng,
    /// The first shard's, the second's, and the outsider.
    pub nodes: Vec<Node>,
    pub shard_size: usize,
    pub database: Rc<RefCell<Database>>,
    pub checker: Checker,
    pub gaps: BTreeMap<Name, Gaps>,
    pub ledgers: Ledgers,
    pub flaw: Option<Flaw>,
    /// The shard that has each key's slot.
    pub owners: [usize; KINDS.len()],
    /// By shard: a primary has not counted on its replicas, and none that does has said `covered` since.
    pub is_exposed: [bool; 2],
    /// By node, the served keys that a client has overwritten since that node last issued from them.
    pub overwritten: BTreeSet<(usize, Name)>,
    /// By shard: a replica in doubt has followed a primary in doubt, after which the manual allows no failover.
    pub is_unvouched: [bool; 2],
    pub dumps: Vec<(Name, Dump)>,
    pub skews_ms: Vec<i64>,
    /// By node, a number that no other node has had, and that changes with each start or role.
    pub terms: Vec<usize>,
    pub now: Now,
    pub faults: u64,
    is_traced: bool,
}

impl World {
    pub fn new(seed: u64, flaw: Option<Flaw>, is_traced: bool) -> Self {
        let mut random = fastrand::Rng::with_seed(seed);
        let ledgers = [Ledgers::File, Ledgers::Shared, Ledgers::Changing][seed as usize % 3];
        let shard_size = 2 + seed as usize / 3 % 2;
        let now = Now {
            wall_ms: START_MS + DAY_MS - 20_000,
            steady: Duration::ZERO,
        };
        let traffic_ms = random.choice([1000, 10_000, 300_000]).unwrap();
        let common = Config {
            settings: Settings {
                min_replicas: 0,
                timeout: Duration::from_secs(1),
                auto_create: true,
                holds_in_doubt: random.bool(),
                horizon: Horizon {
                    traffic_ms,
                    snowflake_ms: 6000,
                },
                served: ServedKeys {
                    prefixes: Vec::new(),
                    patterns: vec![b"served*".into()],
                },
            },
            reports_keys: random.bool(),
            ..Config::default()
        };
        common.database.borrow_mut().keeps_hand_backs = flaw == Some(Flaw::HandBackStays);
        let mut start = |index| {
            let (mut config, is_outsider) = (common.clone(), index == 2 * shard_size);
            config.has_url = ledgers == Ledgers::Shared && !is_outsider;
            config.primary = Some(index - index % shard_size).filter(|&first| first != index);
            if !(config.has_url || is_outsider) {
                config.settings.min_replicas = shard_size - 1;
            }
            Node::start(config, Directory::default(), now, random.u64(..))
        };
        let nodes: Vec<_> = (0..=2 * shard_size).map(&mut start).collect();
        let gaps =
            measured_names().map(|(name, reserve)| (name, Gaps::new(reserve, traffic_ms as i64)));
        let mut world = Self {
            skews_ms: vec![0; nodes.len()],
            terms: (0..nodes.len()).collect(),
            nodes,
            shard_size,
            random,
            database: common.database,
            checker: Checker::default(),
            gaps: gaps.collect(),
            ledgers,
            flaw,
            owners: [0; KINDS.len()],
            is_exposed: [false; 2],
            overwritten: BTreeSet::new(),
            is_unvouched: [false; 2],
            dumps: Vec::new(),
            now,
            faults: 0,
            is_traced,
        };
        [0, shard_size, 2 * shard_size]
            .into_iter()
            .for_each(|primary| world.resume(primary));
        world.settle();
        for primary in [0, shard_size] {
            names().for_each(|name| world.create(primary, &name));
        }
        (0..KINDS.len()).for_each(|key| world.assign_slot(key, 0));
        world.settle();
        world
    }

    pub fn shard(&self, shard: usize) -> Range<usize> {
        shard * self.shard_size..(shard + 1) * self.shard_size
    }

    pub fn outsider(&self) -> usize {
        2 * self.shard_size
    }

    pub fn assign_slot(&mut self, key: usize, owner: usize) {
        self.owners[key] = owner;
        for index in (0..self.outsider()).filter(|_| self.ledgers == Ledgers::File) {
            let foreign_keys = &mut self.nodes[index].machine.config.foreign_keys;
            match index / self.shard_size == owner {
                true => foreign_keys.remove(KINDS[key].key.as_bytes()),
                false => foreign_keys.insert(KINDS[key].key.as_bytes()),
            };
        }
    }

    pub fn step(&mut self) {
        let elapsed_ms = self.random.choice([0, 0, 1, 5, 20, 300]).unwrap();
        self.pass_time(elapsed_ms);
        let node = match self.ledgers {
            Ledgers::Changing => self.random.usize(self.shard(0)),
            _ => self.random.usize(..self.outsider()),
        };
        match self.random.u32(..100) {
            0..40 => self.run_client(),
            40..52 => self.run_fault(node),
            52..56 => self.settle(),
            _ => self.run_background(node),
        }
        self.record_replies();
    }

    pub fn trace(&self, what: std::fmt::Arguments) {
        if self.is_traced {
            println!("{:?} {what}", self.now.steady);
        }
    }

    pub fn pass_time(&mut self, elapsed_ms: u64) {
        self.now.wall_ms += elapsed_ms as i64;
        self.now.steady += Duration::from_millis(elapsed_ms);
        for (node, skew_ms) in self.nodes.iter_mut().zip(&self.skews_ms) {
            node.machine.now = Now {
                wall_ms: self.now.wall_ms + skew_ms,
                ..self.now
            };
        }
    }

    /// A little of what the threads and the network do.
    fn run_background(&mut self, index: usize) {
        let amount = self.random.usize(1..6);
        match self.random.u32(..4) {
            0 => self.nodes[index].machine.commit(amount),
            1 => _ = self.nodes[index].machine.run_claim(),
            2 => self.replicate_to(index, amount),
            _ => self.turn(index),
        }
    }

    /// Lets every thread and link that works come to rest.
    pub fn settle(&mut self) {
        self.trace(format_args!("settle"));
        for _ in 0..8 {
            self.pass_time(5);
            for index in 0..self.nodes.len() {
                self.nodes[index].machine.commit(usize::MAX);
                while self.nodes[index].machine.run_claim() {}
                self.replicate_to(index, usize::MAX);
                self.turn(index);
                self.record_replies();
            }
        }
    }

    fn turn(&mut self, index: usize) {
        let node = &mut self.nodes[index];
        node.turn();
        if let Some(is_exposed) = self.is_exposed.get_mut(index / self.shard_size)
            && *is_exposed
            && !node.machine.config.has_url
        {
            *is_exposed = !node.is_covered() || node.is_in_doubt();
        }
    }

    pub fn replicate_to(&mut self, index: usize, commands: usize) {
        let Some(followed) = self.nodes[index].machine.config.primary else {
            return;
        };
        let [own, theirs] = [index, followed].map(|it| self.nodes[it].machine.stream.len());
        self.trace(format_args!(
            "{index} replicates, from {own} of {followed}'s {theirs}"
        ));
        let [replica, primary] = self.nodes.get_disjoint_mut([index, followed]).unwrap();
        self.is_unvouched[index / self.shard_size] |=
            replica.is_in_doubt() && primary.is_in_doubt();
        match primary.is_followed_by(index) {
            true => replica.catch_up(index, primary, commands),
            false => replica.follow(index, primary, self.random.u32(..4) > 0),
        }
    }

    /// For an interruption. The IDs that have left so far came before it, and must not use up its gap.
    pub fn allow_gap(&mut self) {
        self.record_replies();
        self.gaps.values_mut().for_each(Gaps::note_interruption);
    }

    pub fn record_replies(&mut self) {
        for index in 0..self.outsider() {
            let mut replies = std::mem::take(&mut self.nodes[index].sent);
            if self.flaw == Some(Flaw::RepliesOutOfOrder) {
                replies.reverse();
            }
            for sent in replies {
                let (name, Range { start, end }) = (&sent.name, sent.issued.start..sent.issued.end);
                self.trace(format_args!(
                    "{index} sends {name:?} up to {end:?} as {:?}",
                    sent.incarnation
                ));
                self.overwritten.remove(&(index, name.clone()));
                self.checker.record(index, self.terms[index], &sent);
                if let Some(gaps) = self.gaps.get_mut(name) {
                    let only_one = self.ledgers == Ledgers::File;
                    gaps.check_issued(
                        index,
                        start.count..end.count,
                        self.now.steady.as_millis() as i64,
                        only_one,
                    );
                }
            }
        }
        for (name, record) in self.database.borrow_mut().written.drain(..) {
            if let Some(gaps) = self.gaps.get_mut(&name) {
                gaps.check_ceiling(record.ceiling().count);
            }
        }
    }

    pub fn totals(&self) -> Totals {
        Totals {
            ids: self.checker.ids(),
            faults: self.faults,
        }
    }
}
