//! Four servers that replicate to each other, an unrelated one that exchanges dumps with them, and time.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::rc::Rc;
use std::time::Duration;

use super::checker::Checker;
use super::clients::{measured_names, names, names_of_run};
use super::database::{SimDatabase, SimRows, pass_workers_time, seed_workers};
use super::faults::{Fault, faults_of_run};
use super::gaps::Gaps;
use super::keyspace::Dump;
use super::machine::{Directory, SimConfig};
use super::node::SimNode;
use super::replication::Resync;
use crate::engine::Settings;
use crate::engine::ports::driver::Now;
use crate::engine::testing::{Doubt, Horizon};
use crate::id::calendar::DAY_MS;
use crate::stored::name::Name;
use crate::stored::persistent_state::ListedKeys;
use crate::tests::arbitrary::START_MS;

pub const SERVERS: Range<usize> = 0..4;
pub const OUTSIDER: usize = 4;
pub const IDLE: Duration = Duration::from_secs(2);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Ledgers {
    File,
    Table,
    /// It begins with the file, and URLs come, change and go.
    Changing,
}

/// A condition of the promise that is broken on purpose.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Flaw {
    DiskLies,
    DatabaseForgets,
    /// A demoted primary's file keeps its right.
    DemotionNotSaved,
    /// A replica counts as vouched for without having been sent everything.
    MissedRecordSync,
    /// A replica that FAILOVER FORCE has left behind counts as level.
    NoOffsetCheck,
    NoStamp,
    /// A claim commits in a table that has been retired.
    WritesToRetiredTable,
    /// After a break, a primary does not wait for the others to write back.
    NoWaitForWriteBack,
    /// The engine is not told what a script's GET has read.
    UnnotedGet,
    /// Nor that a SET is in a transaction.
    UnnotedWatch,
    /// Nor that a SET is in a script.
    UnnotedScript,
    /// Nor that MSET has written a listed key.
    UnnotedMset,
    CarelessResume,
    /// The operator rewinds below IDs that are in use.
    RewindsTooFar,
    /// The pages of a recovery arrive without their records.
    RecoversNoRecords,
    /// Some writes commit, and look as if another server had been first.
    DatabaseDenies,
    /// A replica misses part of the stream between its forecast and the FAILOVER.
    StaleForecast,
    NeverIdle,
    ReservesMore,
    RepliesOutOfOrder,
}

/// What the manual's table says of a server.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Expected {
    Issues,
    InDoubt,
    /// It depends on how far the servers have heard from each other.
    Either,
}

#[derive(Debug, Default, PartialEq)]
pub struct RunTotals {
    pub ids: u64,
    pub faults: u64,
    pub hand_overs: u64,
    pub moves: u64,
    pub rewinds: u64,
    pub recoveries: u64,
    pub keys_left: u64,
    pub forecasts: u64,
    /// The causes whose first advice has been followed.
    pub doubts_ended: BTreeSet<Doubt>,
}

#[derive(Default)]
pub struct RunOptions {
    pub flaw: Option<Flaw>,
    /// Whether each step is printed.
    pub is_traced: bool,
}

pub struct World {
    pub random: fastrand::Rng,
    pub faults: Vec<Fault>,
    pub names: Vec<Name>,
    pub nodes: Vec<SimNode>,
    pub expected: Vec<Expected>,
    pub checker: Checker,
    pub gaps: BTreeMap<Name, Gaps>,
    pub ledgers: Ledgers,
    pub has_node_ids: bool,
    /// The servers that have issued under their node ID while in doubt, so that only their own disk knows those IDs.
    pub lone_issuers: BTreeSet<usize>,
    pub has_lost_node_disk: bool,
    /// Whether some operator has sent IDGEN.RESUME, which can start a new table.
    pub has_resumed: bool,
    pub flaw: Option<Flaw>,
    /// The URL that the operator wants every server to have.
    pub url: Option<usize>,
    /// The rows of a table that has been dropped or emptied, and its database.
    pub lost_table: Option<(usize, SimRows)>,
    pub backups: Vec<Directory>,
    pub dumps: Vec<(Name, Dump)>,
    pub skews_ms: Vec<i64>,
    /// By node, a number that no other node has had, and that changes with each start or role.
    pub tenures: Vec<usize>,
    pub now: Now,
    pub totals: RunTotals,
    /// Whether faults come too fast for the servers to settle between them.
    is_stormy: bool,
    is_traced: bool,
}

impl World {
    pub fn new(seed: u64) -> Self {
        Self::with_options(seed, RunOptions::default())
    }

    pub fn with_options(seed: u64, RunOptions { flaw, is_traced }: RunOptions) -> Self {
        seed_workers(seed);
        let mut random = fastrand::Rng::with_seed(seed);
        let ledgers = [Ledgers::File, Ledgers::Table, Ledgers::Changing][seed as usize % 3];
        let has_node_ids = seed / 3 % 4 == 3;
        let holds_first_start = seed / 12 % 3 == 1;
        let now = Now {
            wall_ms: START_MS + DAY_MS - 20_000,
            steady: Duration::ZERO,
        };
        let traffic_ms = random.choice([1000, 10_000, 300_000]).unwrap();
        let common = SimConfig {
            settings: Settings {
                timeout: Duration::from_secs(1),
                idle: Some(IDLE).filter(|_| flaw != Some(Flaw::NeverIdle)),
                auto_create: true,
                horizon: Horizon {
                    traffic_ms,
                    snowflake_ms: 6000,
                },
                listed: ListedKeys {
                    prefixes: Vec::new(),
                    patterns: vec![b"served*".into()],
                },
                ..Settings::default()
            },
            reports_keys: random.bool(),
            url: (ledgers == Ledgers::Table).then_some(0),
            ..SimConfig::default()
        };
        for (number, database) in common.databases.iter().enumerate() {
            database.borrow_mut().fingerprint = number as u64;
            database.borrow_mut().hides_primaries = flaw == Some(Flaw::NoWaitForWriteBack);
            database.borrow_mut().is_terse = random.bool();
            database.borrow_mut().denies_commits = flaw == Some(Flaw::DatabaseDenies);
            database.borrow_mut().ignores_guards = flaw == Some(Flaw::WritesToRetiredTable);
        }
        let mut start = |index: usize| {
            let mut config = common.clone();
            config.primary = (index != 0 && index != OUTSIDER).then_some(0);
            config.url = config.url.filter(|_| index != OUTSIDER);
            config.settings.holds_first_start = holds_first_start && index != OUTSIDER;
            config.settings.has_own_node_id = has_node_ids;
            config.settings.node_id = if has_node_ids { index as u64 + 1 } else { 0 };
            let mut node = SimNode::start(config, Directory::default(), now, random.u64(..));
            node.machine.disk.forgets_demotions =
                flaw == Some(Flaw::DemotionNotSaved) && index == 0;
            node
        };
        let nodes: Vec<_> = (0..=OUTSIDER).map(&mut start).collect();
        let gaps =
            measured_names().map(|(name, reserve)| (name, Gaps::new(reserve, traffic_ms as i64)));
        let mut world = Self {
            expected: vec![Expected::Issues; nodes.len()],
            skews_ms: vec![0; nodes.len()],
            tenures: (0..nodes.len()).collect(),
            faults: faults_of_run(&mut random),
            names: names_of_run(&mut random),
            is_stormy: random.bool(),
            nodes,
            random,
            checker: Checker::default(),
            gaps: gaps.collect(),
            ledgers,
            has_node_ids,
            lone_issuers: BTreeSet::new(),
            has_lost_node_disk: false,
            has_resumed: false,
            flaw,
            url: common.url,
            lost_table: None,
            backups: Vec::new(),
            dumps: Vec::new(),
            now,
            totals: RunTotals::default(),
            is_traced,
        };
        world.settle();
        if holds_first_start {
            world.check_and_resume(0, Doubt::NothingFound);
            world.settle_slowly();
            world.has_resumed = false;
        }
        names().for_each(|name| world.create(0, &name));
        world.settle();
        world
    }

    pub fn step(&mut self) {
        let elapsed_ms = self.random.choice([0, 0, 1, 5, 20, 300]).unwrap();
        self.pass_time(elapsed_ms);
        let node = self.random.usize(SERVERS);
        match self.random.u32(..100) {
            0..40 => self.run_client(),
            40..52 => self.run_fault(node),
            52..70 if self.is_stormy => self.run_fault(node),
            52..56 | 99 => self.settle(),
            _ => self.run_background(node),
        }
        self.record_replies();
        self.check_expectations();
    }

    pub fn trace(&self, what: std::fmt::Arguments) {
        if self.is_traced {
            println!("{:?} {what}", self.now.steady);
        }
    }

    pub fn pass_time(&mut self, elapsed_ms: u64) {
        self.now.wall_ms += elapsed_ms as i64;
        self.now.steady += Duration::from_millis(elapsed_ms);
        pass_workers_time(Duration::from_millis(elapsed_ms));
        for (node, skew_ms) in self.nodes.iter_mut().zip(&self.skews_ms) {
            node.machine.now = Now {
                wall_ms: self.now.wall_ms + skew_ms,
                ..self.now
            };
        }
    }

    /// A little of what the threads and the network do.
    pub fn run_background(&mut self, index: usize) {
        let amount = self.random.usize(1..12);
        match self.random.u32(..4) {
            0 => self.nodes[index].machine.disk.commit(),
            1 => self.nodes[index].machine.run_thread(amount),
            2 => self.replicate_to(index, amount),
            _ => self.nodes[index].turn(),
        }
    }

    /// Lets every thread and link that works come to rest.
    pub fn settle(&mut self) {
        for _ in 0..8 {
            self.pass_time(5);
            for index in 0..self.nodes.len() {
                self.nodes[index].machine.disk.commit();
                self.nodes[index].machine.run_thread(usize::MAX);
                self.replicate_to(index, usize::MAX);
                self.nodes[index].turn();
                self.record_replies();
            }
        }
        self.check_counts_are_not_too_high();
        let states: Vec<_> = SERVERS.map(|index| self.nodes[index].access()).collect();
        self.trace(format_args!("settled: {states:?}"));
    }

    /// The same for long enough that every worker has tried again and has checked its table.
    pub fn settle_slowly(&mut self) {
        for _ in 0..3 {
            self.pass_time(500);
            self.settle();
        }
        self.wait_for_write_backs();
    }

    /// After a break, a primary waits up to 10 seconds for those that have crashed or are in doubt.
    pub fn wait_for_write_backs(&mut self) {
        for _ in 0..12 {
            if !self
                .nodes
                .iter()
                .any(|it| it.awaits_primaries() && !it.is_replica())
            {
                return;
            }
            self.pass_time(1000);
            self.settle();
        }
    }

    pub fn replicate_to(&mut self, index: usize, commands: usize) {
        let Some(followed) = self.nodes[index].machine.config.primary else {
            return;
        };
        let [replica, primary] = self.nodes.get_disjoint_mut([index, followed]).unwrap();
        if primary.machine.followers.contains(&index) {
            replica.catch_up(primary, commands, self.flaw);
        } else if !primary.is_replica() || self.random.bool() {
            let resync = match self.random.u32(..4) {
                0 => Resync::Full,
                _ => Resync::PartialIfPossible,
            };
            replica.follow(index, primary, resync);
        }
    }

    /// For an interruption. The IDs that have left so far came before it, and must not use up its gap.
    pub fn allow_gap(&mut self) {
        self.record_replies();
        self.gaps.values_mut().for_each(Gaps::note_interruption);
    }

    pub fn record_replies(&mut self) {
        self.check_replies();
        let databases = self.nodes[0].machine.config.databases.iter();
        let is_cut = |it: &&Rc<RefCell<SimDatabase>>| {
            std::mem::take(&mut it.borrow_mut().has_cut_a_statement)
        };
        if databases.filter(is_cut).count() > 0 {
            self.gaps.values_mut().for_each(Gaps::note_lost_write);
        }
    }

    fn check_replies(&mut self) {
        for index in SERVERS {
            let mut replies = std::mem::take(&mut self.nodes[index].sent);
            if self.flaw == Some(Flaw::RepliesOutOfOrder) {
                replies.reverse();
            }
            if !replies.is_empty() && self.has_node_ids && self.nodes[index].is_in_doubt() {
                self.lone_issuers.insert(index);
            }
            let mut last_counts = BTreeMap::new();
            for sent in replies {
                let (name, Range { start, end }) = (&sent.name, sent.issued.start..sent.issued.end);
                self.trace(format_args!(
                    "{index} sends {name:?} up to {end:?} as {:?}",
                    sent.incarnation
                ));
                self.checker.record(index, self.tenures[index], &sent);
                if let Some(gaps) = self.gaps.get_mut(name) {
                    let now_ms = self.now.steady.as_millis() as i64;
                    gaps.check_issued(index, start.count..end.count, now_ms);
                    last_counts.insert(name.clone(), end.count);
                }
            }
            for (name, last) in last_counts {
                let reserve = match self.ledgers {
                    Ledgers::File => {
                        let high_water = self.nodes[index].record(&name).unwrap().reservable_from();
                        high_water.count.saturating_sub(last)
                    }
                    // The table's high-water mark also covers the reserves of other primaries.
                    _ => self.nodes[index].reserve(&name),
                };
                self.gaps[&name].check_reserve(reserve);
            }
        }
    }

    /// A broken condition is to show as a repeated ID, so nothing is expected under one.
    fn check_expectations(&mut self) {
        for index in SERVERS.filter(|_| self.flaw.is_none()) {
            let node = &mut self.nodes[index];
            let is_wrong = match self.expected[index] {
                Expected::Issues => node.is_in_doubt(),
                Expected::InDoubt => node.has_authority(),
                Expected::Either => false,
            };
            assert!(
                !is_wrong,
                "{index} is {:?}, and not {:?}",
                node.access(),
                self.expected[index]
            );
        }
    }
}
