//! The state of one run, and its random steps: four servers that replicate to each other, one unrelated server, and
//! time.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::time::Duration;

use super::checker::Checker;
use super::clients::{measured_names, names, names_of_run};
use super::database::{SimRows, pass_workers_time, seed_workers};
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
/// The unrelated server. It only exchanges DUMP payloads with the others, and its IDs are not checked.
pub const OUTSIDER: usize = 4;
/// The setting `idle-seconds`.
pub const IDLE: Duration = Duration::from_secs(2);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Ledgers {
    /// Each server has only its local ledger.
    File,
    /// All servers use one SQL ledger.
    Table,
    /// The run begins with local ledgers. The operator then sets, changes and removes `ledger-url`.
    Changing,
}

/// A safeguard that a run breaks on purpose, to show that some check then fails.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Flaw {
    /// A crash loses records that the disk has reported as synced.
    DiskLies,
    /// The database loses commits, and the primary that made them loses its own files at the same time.
    DatabaseForgets,
    /// Server 0's ledger file never records a demotion, so the server has its authority again after a restart.
    DemotionNotSaved,
    /// A replica gets the sync-complete marker, but not the records of the record sync.
    MissedRecordSync,
    /// A replica that FAILOVER FORCE has left behind is told that it has the primary's whole stream.
    NoOffsetCheck,
    /// A server cannot tell that its ledger file has been restored from a backup.
    NoStamp,
    /// After a break, a primary does not wait for the other primaries to write back what the table has lost.
    NoWaitForWriteBack,
    /// The engine is not told what a script's GET has read.
    UnnotedGet,
    /// The engine is not told that a SET is in a transaction with WATCH.
    UnnotedWatch,
    /// The engine is not told that a SET is in a script.
    UnnotedScript,
    /// The engine is not told that MSET has written a listed key.
    UnnotedMset,
    /// The operator sends IDGEN.RESUME without raising the generators first.
    CarelessResume,
    /// The operator rewinds below IDs that are in use.
    RewindsTooFar,
    /// The pages of a recovery arrive without their records.
    RecoversNoRecords,
    /// Some ledger writes commit, but are reported as lost to another server. Their counts are then added twice.
    DatabaseDenies,
    /// A replica misses part of the stream between its forecast and the FAILOVER.
    StaleForecast,
    /// No server releases the unused IDs of an idle generator.
    NeverIdle,
    /// A client raises RESERVE, and the check of gaps still assumes the old value.
    ReservesMore,
    /// The checker sees a server's replies in reverse order.
    RepliesOutOfOrder,
}

/// Which state the manual promises for a server, after the faults so far.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Expected {
    /// The server must not be in doubt.
    Issues,
    /// The server must not have authority.
    InDoubt,
    /// Both states are right. The state depends on what the server has heard or synced so far.
    Either,
}

/// How often a run has reached each kind of event.
#[derive(Debug, Default, PartialEq)]
pub struct RunTotals {
    pub ids: u64,
    pub faults: u64,
    /// FAILOVER commands that have passed authority from one local ledger to another.
    pub hand_overs: u64,
    pub moves: u64,
    pub rewinds: u64,
    pub recoveries: u64,
    /// Protected counters whose pattern has been removed.
    pub keys_left: u64,
    pub forecasts: u64,
    /// The causes of doubt for which the operator has followed the error's first advice.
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
    /// The faults that this run draws from. A fault appears as many times as its weight.
    pub faults: Vec<Fault>,
    /// The keys that this run's clients use.
    pub names: Vec<Name>,
    pub nodes: Vec<SimNode>,
    /// By node.
    pub expected: Vec<Expected>,
    pub checker: Checker,
    pub gaps: BTreeMap<Name, Gaps>,
    pub ledgers: Ledgers,
    pub has_node_ids: bool,
    /// The servers that have issued IDs under their node ID while in doubt. Only such a server's own disk knows those
    /// IDs.
    pub lone_issuers: BTreeSet<usize>,
    /// Whether some server has lost its ledger file. With node IDs, a run allows that only once.
    pub has_lost_node_disk: bool,
    /// Whether some operator has sent IDGEN.RESUME, which can start a new table.
    pub has_resumed: bool,
    pub flaw: Option<Flaw>,
    /// The URL that the operator wants every server to have.
    pub url: Option<usize>,
    /// While a table is dropped or emptied: the index of its database, and the rows that it had.
    pub lost_table: Option<(usize, SimRows)>,
    pub backups: Vec<Directory>,
    pub dumps: Vec<(Name, Dump)>,
    /// By node, how far its wall clock is ahead of the true time.
    pub skews_ms: Vec<i64>,
    /// By node, the number of its present tenure. The number changes at each restart and change of role, and no two
    /// nodes ever have the same number.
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
        // The seed's remainders choose the deployment, so that any 36 seeds in a row cover every combination.
        let ledgers = [Ledgers::File, Ledgers::Table, Ledgers::Changing][seed as usize % 3];
        let has_node_ids = seed / 3 % 4 == 3;
        let holds_first_start = seed / 12 % 3 == 1;
        // Midnight is near, so that daily generators change their period during the run.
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
                    patterns: vec![b"listed*".into()],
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

    /// Advances one of a server's disk, database thread, replication link and event loop by a little.
    pub fn run_background(&mut self, index: usize) {
        let amount = self.random.usize(1..12);
        match self.random.u32(..4) {
            0 => self.nodes[index].machine.disk.commit(),
            1 => self.nodes[index].machine.run_thread(amount),
            2 => self.replicate_to(index, amount),
            _ => self.nodes[index].turn(),
        }
    }

    /// Runs every disk, thread, link and event loop for several rounds, which take 40 ms in all.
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

    /// Settles for long enough that every worker has retried after a failure, and has checked its table.
    pub fn settle_slowly(&mut self) {
        for _ in 0..3 {
            self.pass_time(500);
            self.settle();
        }
        self.wait_for_write_backs();
    }

    /// After a break, a primary waits for the other primaries to write back. If one of them has crashed or is in doubt,
    /// that wait lasts 10 seconds.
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

    /// Gives the replica `index` up to `commands` of its primary's stream. If the link is down, it may reconnect
    /// instead.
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

    /// Allows one more gap, for an interruption such as a crash. The IDs that were sent before the interruption are
    /// checked first, so that they do not use up this gap.
    pub fn allow_gap(&mut self) {
        self.record_replies();
        self.gaps.values_mut().for_each(Gaps::note_interruption);
    }

    /// Like [`Self::allow_gap`], for a gap that may show only after further IDs.
    pub fn allow_later_gap(&mut self) {
        self.record_replies();
        self.gaps.values_mut().for_each(Gaps::note_lost_reserve);
    }

    /// Passes the IDs that the servers have sent to the checks. It also allows a gap if a primary has missed too many
    /// changes, or has lost the outcome of a reservation.
    pub fn record_replies(&mut self) {
        for node in &mut self.nodes {
            let thread = node.machine.thread.as_mut();
            if thread.is_some_and(|it| std::mem::take(&mut it.may_have_lost_reserve))
                && !node.is_replica()
            {
                self.gaps.values_mut().for_each(Gaps::note_lost_reserve);
            }
        }
        self.check_replies();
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

    /// This check is off under a [`Flaw`]. Otherwise it would end the run before the flaw could show as a repeated ID.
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
