//! What goes wrong, under default settings. Only what no server can see is left out: all state lost at once, a disk
//! that is rolled back, and a database that loses commits with no canary.

use super::checker::DROPPED_DB;
use super::clients::names;
use super::disk::{Contents, SimHealth};
use super::machine::Directory;
use super::node::SimNode;
use super::world::{Expected, Flaw, Ledgers, SERVERS, World};
use crate::engine::FailoverRequest;
use crate::id::calendar::DAY_MS;
use crate::ledger::database::row::IDENTITY_ROW;
use crate::stored::Stored;
use crate::stored::identity::{Identity, LedgerId, LedgerVersion, Stage};
use crate::stored::persistent_state::{Header, PersistentState};

#[derive(Clone, Copy, Debug)]
pub enum Fault {
    Crash,
    Restart,
    /// A replica restarts without its `replicaof`.
    RestartAsPrimary,
    Save,
    BackUp,
    /// Its directory becomes a backup of any server's.
    Restore,
    /// Only its RDB and AOF do.
    RestoreData,
    /// A new machine, with some server's RDB or with none.
    Wipe,
    LoseLedgerInUse,
    /// While the server is down. Its stamp stays.
    LoseLedger,
    MoveDirectory,
    Disk(SimHealth),
    Network(SimHealth),
    LateCommit,
    LoseTable,
    RestoreTable,
    /// The database goes back to a backup, while a primary that knows better runs.
    LoseCommits,
    /// A standby that lags takes over, while any number of primaries run.
    DatabaseFailover,
    DropConnections,
    /// A primary changes its ledger by CONFIG SET.
    Move,
    /// Another server gets the URL that the operator wants, by CONFIG SET or a restart.
    FollowUrl,
    RemoveUrl,
    /// A primary takes the served pattern away by CONFIG SET, and later sets it again.
    LeavePattern,
    CutLink,
    Promote,
    Failover,
    ForcedFailover,
    RejectedFailover,
    PromoteAsForecast,
    /// It becomes a replica of any other server, which may itself be a replica.
    Follow,
    /// It serves with no replica, crashes to an RDB from before that, and hands over at once.
    IssueAlone,
    /// Its primary dies, and `idgen-cli recover` ends its doubt once that server is back.
    PromoteAndRecover,
    /// A mistaken ADVANCE, and a REWIND.
    Rewind,
    Pause,
    StepClock,
    NextDay,
    Fix,
    Recover,
}

/// Each with how often it is drawn.
const FAULTS: &[(Fault, usize)] = {
    use Fault::*;
    &[
        (Crash, 3),
        (Restart, 2),
        (RestartAsPrimary, 1),
        (Save, 2),
        (BackUp, 2),
        (Restore, 1),
        (RestoreData, 1),
        (Wipe, 1),
        (LoseLedgerInUse, 1),
        (LoseLedger, 1),
        (MoveDirectory, 1),
        (Disk(SimHealth::Hangs), 1),
        (Disk(SimHealth::Fails), 1),
        (Network(SimHealth::Hangs), 1),
        (Network(SimHealth::Fails), 1),
        (LateCommit, 2),
        (LoseTable, 1),
        (RestoreTable, 3),
        (LoseCommits, 1),
        (DatabaseFailover, 1),
        (DropConnections, 1),
        (Move, 3),
        (FollowUrl, 6),
        (RemoveUrl, 1),
        (LeavePattern, 2),
        (CutLink, 1),
        (Promote, 2),
        (Failover, 4),
        (ForcedFailover, 2),
        (RejectedFailover, 1),
        (PromoteAsForecast, 2),
        (Follow, 6),
        (IssueAlone, 1),
        (PromoteAndRecover, 2),
        (Rewind, 2),
        (Pause, 1),
        (StepClock, 1),
        (NextDay, 1),
        (Fix, 10),
        (Recover, 4),
    ]
};

/// What one run draws from. With some kinds left out, the others meet more often.
pub fn faults_of_run(random: &mut fastrand::Rng) -> Vec<Fault> {
    let percent_kept = random.choice([100, 60, 40]).unwrap();
    let is_kept =
        |kind: &&(Fault, usize)| matches!(kind.0, Fault::Fix) || random.u32(..100) < percent_kept;
    let kept = FAULTS.iter().filter(is_kept);
    kept.flat_map(|&(fault, times)| vec![fault; times])
        .collect()
}

impl World {
    pub fn run_fault(&mut self, index: usize) {
        let fault = *self.random.choice(&self.faults).unwrap();
        if self.is_allowed(fault, index) {
            self.trace(format_args!("{index} {fault:?}"));
            let is_harmless = matches!(
                fault,
                Fault::Save | Fault::BackUp | Fault::Fix | Fault::Recover
            );
            self.totals.faults += u64::from(!is_harmless);
            let may_lose_reserves = matches!(
                fault,
                Fault::Network(_)
                    | Fault::LoseTable
                    | Fault::RestoreTable
                    | Fault::Move
                    | Fault::FollowUrl
            );
            if may_lose_reserves {
                self.allow_gap();
            }
            self.inflict(fault, index);
        }
    }

    fn is_allowed(&mut self, fault: Fault, index: usize) -> bool {
        let has_authority = self.nodes[index].has_authority();
        let primaries = SERVERS.filter(|&it| !self.nodes[it].is_replica()).count();
        let node = &self.nodes[index].machine;
        let (is_changing, is_replica) = (self.ledgers == Ledgers::Changing, node.is_replica());
        match fault {
            Fault::Promote | Fault::RestartAsPrimary | Fault::PromoteAsForecast => is_replica,
            Fault::RejectedFailover | Fault::MoveDirectory => {
                has_authority && self.ledgers == Ledgers::File
            }
            Fault::Failover | Fault::ForcedFailover => node.config.primary.is_some_and(|it| {
                !self.nodes[it].is_replica() && self.nodes[it].machine.followers.contains(&index)
            }),
            Fault::PromoteAndRecover => is_replica && self.ledgers == Ledgers::File,
            Fault::Rewind => !is_replica && !node.is_paused,
            Fault::Follow => is_replica || primaries > 1,
            Fault::Wipe | Fault::LoseLedger if self.has_node_ids => self.may_lose_node_disk(index),
            // A server's own file is all that knows what it has issued under its node ID.
            Fault::Restore | Fault::LoseLedgerInUse if self.has_node_ids => false,
            // Only the lost file would have known that the table at the URL is not the one in use.
            Fault::LoseLedger => !is_changing,
            Fault::Restore | Fault::RestoreData => !self.backups.is_empty(),
            Fault::Network(_) | Fault::LateCommit | Fault::DropConnections => {
                self.ledgers != Ledgers::File
            }
            // For a server that has noted nothing yet, that would be the loss of all state at once.
            Fault::LoseTable => {
                let has_evidence = |node: &SimNode| {
                    node.engine
                        .authority()
                        .ledger_versions()
                        .iter()
                        .next()
                        .is_some()
                        && !node.machine.disk.has_unsynced_state()
                };
                self.lost_table.is_none()
                    && self.table_has_rows(self.url)
                    && SERVERS.into_iter().all(|it| has_evidence(&self.nodes[it]))
            }
            Fault::RestoreTable => self.lost_table.is_some(),
            Fault::LoseCommits => {
                self.ledgers == Ledgers::Table
                    && has_authority
                    && primaries == 1
                    && self.lost_table.is_none()
            }
            Fault::DatabaseFailover => self.ledgers == Ledgers::Table && self.lost_table.is_none(),
            Fault::Move => {
                is_changing
                    && has_authority
                    && node.config.url == self.url
                    && self.lost_table.is_none()
            }
            Fault::FollowUrl => {
                node.config.url != self.url && self.lost_table.is_none() && !has_authority
            }
            Fault::RemoveUrl => is_changing && node.config.url.is_some(),
            Fault::IssueAlone => has_authority && node.config.url.is_none() && !node.is_paused,
            Fault::Pause | Fault::LeavePattern => !is_replica,
            Fault::Recover => {
                !is_replica && !SERVERS.into_iter().any(|it| self.nodes[it].has_authority())
            }
            _ => true,
        }
    }

    fn inflict(&mut self, fault: Fault, index: usize) {
        let SimNode {
            engine,
            machine: node,
            ..
        } = &mut self.nodes[index];
        match fault {
            Fault::Crash => {
                if self.flaw == Some(Flaw::DiskLies) {
                    node.disk.contents.records.clear();
                }
                self.restart(index);
            }
            Fault::Restart => {
                engine.stop(node);
                self.restart(index);
            }
            Fault::RestartAsPrimary => {
                node.config.primary = None;
                // The file may not have noted yet that the server had become a replica.
                self.expected[index] = Expected::Either;
                self.restart(index);
            }
            Fault::Save => self.nodes[index].save(),
            Fault::BackUp => self.backups.push(node.directory()),
            Fault::Restore => {
                let mut directory = self.random.choice(&self.backups).unwrap().clone();
                directory.ledger.as_mut().unwrap().header.is_copy =
                    self.flaw != Some(Flaw::NoStamp);
                self.start_on_other_files(index, directory);
            }
            Fault::RestoreData => {
                let backup = self.random.choice(&self.backups).unwrap();
                (node.rdb, node.aof) = (backup.rdb.clone(), backup.aof.clone());
                self.expected[index] = Expected::Either;
                self.restart(index);
            }
            Fault::Wipe => {
                let rdb = self
                    .random
                    .choice(&self.backups)
                    .and_then(|it| it.rdb.clone());
                let directory = Directory {
                    rdb: rdb.filter(|_| self.random.bool()),
                    ..Directory::default()
                };
                self.has_lost_node_disk = true;
                self.start_on_other_files(index, directory);
            }
            Fault::LoseLedger => {
                let mut directory = node.directory();
                let mut header = Header::of(PersistentState::new(LedgerId(self.random.u64(..))));
                header.persistent.has_lost_file = true;
                directory.ledger = Some(Contents {
                    header,
                    records: Default::default(),
                });
                self.expected[index] = match (self.ledgers, node.config.primary) {
                    (Ledgers::File, None) => Expected::InDoubt,
                    _ => Expected::Either,
                };
                self.has_lost_node_disk = true;
                self.start(index, directory);
            }
            Fault::MoveDirectory => self.move_directory(index),
            Fault::RejectedFailover => self.reject_failover(index),
            Fault::PromoteAsForecast => self.promote_as_forecast(index),
            Fault::LoseLedgerInUse => {
                node.disk.lose_file();
                self.expected[index] = Expected::Either;
            }
            Fault::Disk(health) => node.disk.health = health,
            Fault::Network(health) => node.network.set(health),
            Fault::LateCommit => {
                (node.config.databases.iter()).for_each(|it| it.borrow_mut().commit_late())
            }
            Fault::LoseTable => {
                let url = self.url.unwrap();
                let emptied = self.random.bool().then(Default::default);
                let rows =
                    std::mem::replace(&mut node.config.databases[url].borrow_mut().table, emptied);
                self.lost_table = rows.map(|rows| (url, rows));
                self.expected.fill(Expected::Either);
            }
            Fault::RestoreTable => self.restore_table(),
            Fault::LoseCommits => self.lose_commits(index),
            Fault::DatabaseFailover => self.fail_database_over(),
            Fault::DropConnections => {
                (node.config.databases.iter()).for_each(|it| it.borrow_mut().drop_connections())
            }
            Fault::Move => {
                let others: Vec<_> = [None, Some(0), Some(1)]
                    .into_iter()
                    .filter(|&it| it != self.url)
                    .collect();
                self.url = self.random.choice(others).unwrap();
                self.expected.fill(Expected::Either);
                self.move_ledger(index);
            }
            Fault::FollowUrl => {
                self.expected[index] = Expected::Either;
                if self.random.bool() {
                    self.nodes[index].set_url(self.url);
                } else {
                    node.config.url = self.url;
                    self.restart(index);
                }
            }
            Fault::RemoveUrl => {
                node.config.url = None;
                self.expected[index] = Expected::Either;
                self.restart(index);
            }
            Fault::LeavePattern => self.leave_pattern(index),
            Fault::CutLink => self.cut_link(index),
            Fault::Promote => self.promote(index),
            Fault::Failover => self.fail_over(index, false),
            Fault::ForcedFailover => self.fail_over(index, true),
            Fault::Follow => {
                let other = self.random.usize(SERVERS);
                let upstream =
                    std::iter::successors(Some(other), |&it| self.nodes[it].machine.config.primary);
                if upstream.into_iter().all(|it| it != index) {
                    self.demote(index, other);
                }
            }
            Fault::IssueAlone => self.issue_alone(index),
            Fault::PromoteAndRecover => self.lose_primary_and_recover(index),
            Fault::Rewind => self.make_and_take_back_mistake(index),
            Fault::Pause => node.is_paused = true,
            Fault::StepClock => self.skews_ms[index] = self.random.i64(-15_000..15_000),
            Fault::NextDay => self.now.wall_ms = (self.now.wall_ms / DAY_MS + 2) * DAY_MS - 3000,
            Fault::Fix => self.fix(index),
            Fault::Recover => self.recover(index),
        }
    }

    /// The other servers have to know which file has used its node ID. No server can see more than that.
    fn may_lose_node_disk(&self, index: usize) -> bool {
        let node_id = self.nodes[index].machine.config.settings.node_id;
        let knows = |other: usize| {
            let users = &self.nodes[other]
                .machine
                .disk
                .contents
                .header
                .persistent
                .node_users;
            other == index || !users.is_only_user(node_id, LedgerId(0))
        };
        self.ledgers == Ledgers::File
            && !self.has_lost_node_disk
            && !self.lone_issuers.contains(&index)
            && SERVERS.into_iter().all(knows)
    }

    fn table_has_rows(&self, url: Option<usize>) -> bool {
        let database = |url: usize| self.nodes[0].machine.config.databases[url].borrow();
        url.is_some_and(|url| database(url).table.is_some())
    }

    /// Does nothing if the server would find no evidence at all, and take that for a first start.
    fn start_on_other_files(&mut self, index: usize, directory: Directory) {
        let config = &self.nodes[index].machine.config;
        let has_data = directory
            .rdb
            .as_ref()
            .is_some_and(|rdb| rdb.header.is_some());
        let has_table =
            config.url == self.url && self.ledgers == Ledgers::Table && self.lost_table.is_none();
        let is_copy = directory.ledger.is_some();
        if !(has_table
            || has_data && config.url.is_none()
            || is_copy && self.ledgers == Ledgers::File
            || (config.primary.is_some() || config.settings.holds_first_start)
                && config.url.is_none())
        {
            return;
        }
        self.expected[index] = match (self.ledgers, config.primary) {
            (Ledgers::File, None) => Expected::InDoubt,
            (Ledgers::Table, None) if !(has_data || is_copy) => Expected::Issues,
            _ => Expected::Either,
        };
        self.start(index, directory);
    }

    pub fn restart(&mut self, index: usize) {
        let mut directory = self.nodes[index].machine.directory();
        directory
            .aof
            .truncate(self.random.usize(..=2 * directory.aof.len()));
        // It may crash before its file has noted that a doubt has begun or ended, or has been written again.
        let disk = &self.nodes[index].machine.disk;
        if disk.has_unsynced_state() || disk.lacks_records() {
            self.expected[index] = Expected::Either;
        }
        self.start(index, directory);
    }

    pub fn start(&mut self, index: usize, directory: Directory) {
        self.interrupt(index);
        // A table may lack a DROP, after a restore or a doubt. Only a server that has not restarted since can tell it.
        if self.ledgers != Ledgers::File {
            self.allow_repeats_of_names_dropped_on(index);
        }
        let old = &self.nodes[index].machine;
        self.nodes[index] =
            SimNode::start(old.config.clone(), directory, old.now, self.random.u64(..));
    }

    pub fn allow_repeats_of_names_dropped_on(&mut self, index: usize) {
        for name in names().filter(|name| name.parts().0 == DROPPED_DB) {
            if let Some(record) = self.nodes[index].record(&name).filter(|it| !it.is_live()) {
                self.checker
                    .note_dropped(&name, |creation| record.tombstones.contains(&creation));
            }
        }
    }

    fn interrupt(&mut self, index: usize) {
        self.allow_gap();
        self.tenures[index] += self.nodes.len();
        self.cut_link(index);
    }

    fn cut_link(&mut self, index: usize) {
        (self.nodes.iter_mut()).for_each(|node| _ = node.machine.followers.remove(&index));
    }

    pub fn promote(&mut self, index: usize) {
        let primary = self.nodes[index].machine.config.primary.unwrap();
        let is_covered = self.is_covered(index, primary);
        self.expected[index] = match self.ledgers {
            Ledgers::File => Expected::InDoubt,
            _ if is_covered => Expected::Issues,
            _ => Expected::Either,
        };
        self.interrupt(index);
        self.nodes[index].promote(None);
    }

    /// Whether INFO promises that the replica would serve at once. It may not show yet that the table has gone.
    fn is_covered(&mut self, replica: usize, primary: usize) -> bool {
        let thread = self.nodes[replica].machine.thread.as_ref();
        let has_no_events = thread.is_some_and(|it| !it.has_woken);
        let has_url = |index: usize| self.nodes[index].machine.config.url == self.url;
        has_url(replica)
            && has_url(primary)
            && has_no_events
            && self.lost_table.is_none()
            && self.nodes[primary].has_authority()
            && self.is_level(replica, primary)
            && self.nodes[primary].failover() == "covered"
            && self.nodes[replica].failover() == "replica"
    }

    /// Whether the replica has all that the primary has to say.
    pub fn is_level(&mut self, replica: usize, primary: usize) -> bool {
        self.nodes[primary].turn();
        let [replica_machine, machine] = [replica, primary].map(|it| &self.nodes[it].machine);
        machine.followers.contains(&replica)
            && !machine.is_paused
            && replica_machine.stream.len() == machine.stream.len()
    }

    pub fn demote(&mut self, index: usize, primary: usize) {
        self.interrupt(index);
        self.nodes[index].demote(primary);
        self.expected[index] = Expected::Either;
    }

    /// FAILOVER to the replica `index`, with clients whose calls are still held.
    pub fn fail_over(&mut self, index: usize, is_forced: bool) {
        (0..5).for_each(|_| self.run_client());
        self.fail_over_quietly(index, is_forced);
    }

    pub fn fail_over_quietly(&mut self, index: usize, is_forced: bool) {
        let primary = self.nodes[index].machine.config.primary.unwrap();
        let is_promised = self.nodes[primary].failover() == "uncovered"
            && self.nodes[index].machine.config.url.is_none();
        self.nodes[primary].machine.is_paused = true;
        (0..5).for_each(|_| self.run_background(primary));
        if !is_forced {
            self.replicate_to(index, usize::MAX);
        }
        let [own, theirs] = [index, primary].map(|it| self.nodes[it].machine.stream.len() as u64);
        let request = FailoverRequest {
            replication_id: self.nodes[primary].machine.replication_id.to_string(),
            offset: 1 + if self.flaw == Some(Flaw::NoOffsetCheck) {
                own
            } else {
                theirs
            },
        };
        // An earlier demotion may have asked for that, when there was no FAILOVER to abort.
        self.nodes[primary].machine.has_aborted_failover = false;
        self.demote(primary, index);
        if std::mem::take(&mut self.nodes[primary].machine.has_aborted_failover) {
            return self.nodes[primary].promote(None);
        }
        self.interrupt(index);
        self.nodes[index].promote(Some(request));
        self.totals.hand_overs +=
            u64::from(self.ledgers == Ledgers::File && self.nodes[index].has_authority());
        self.expected[index] = match self.ledgers {
            Ledgers::File if own != theirs => Expected::InDoubt,
            _ if is_promised && own == theirs => Expected::Issues,
            _ => Expected::Either,
        };
    }

    fn issue_alone(&mut self, index: usize) {
        self.fix(index);
        self.settle();
        self.nodes[index].save();
        for _ in 0..20 {
            self.run_client();
            self.nodes[index].machine.disk.commit();
            self.nodes[index].turn();
        }
        self.nodes[index].machine.aof.clear();
        self.restart(index);
        if let Some(replica) = SERVERS
            .into_iter()
            .find(|&it| self.nodes[it].machine.config.primary == Some(index))
        {
            self.replicate_to(replica, usize::MAX);
            if self.random.bool() {
                self.nodes[index].turn();
            }
            self.fail_over(replica, false);
        }
    }

    /// The servers go on meanwhile. Sometimes the operator has first restored a dump at the new URL.
    fn move_ledger(&mut self, index: usize) {
        let node = &self.nodes[index].machine;
        let (from, databases) = (node.config.url, node.config.databases.clone());
        let has_dump = self.random.u32(..4) == 0 && !self.table_has_rows(self.url);
        if let (true, Some(from), Some(to)) = (has_dump, from, self.url) {
            databases[to].borrow_mut().table = databases[from].borrow().table.clone();
            (0..10).for_each(|_| self.run_client());
        }
        let is_undisturbed = has_dump || self.random.bool();
        if is_undisturbed {
            self.fix(index);
            self.settle_slowly();
        }
        let must_issue = self.nodes[index].has_authority() && !self.is_retired_by_a_stranger(index);
        self.nodes[index].set_url(self.url);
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

    /// Whether the wanted table was left for a ledger that the server does not descend from, as after RESUME.
    fn is_retired_by_a_stranger(&self, index: usize) -> bool {
        let node = &self.nodes[index];
        let identity = self.url.and_then(|url| {
            let database = node.machine.config.databases[url].borrow();
            Identity::decode(&database.table.as_ref()?.get(&IDENTITY_ROW)?.record)
        });
        identity
            .zip(node.engine.snapshot_header())
            .is_some_and(|(table, own)| {
                table.stage == Stage::Retired
                    && !own.taken_over.covers(LedgerVersion::Table(table.id))
            })
    }

    fn lose_commits(&mut self, index: usize) {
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
        self.allow_gap();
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

    pub fn fix(&mut self, index: usize) {
        let node = &mut self.nodes[index].machine;
        node.disk.health = SimHealth::Works;
        node.network.set(SimHealth::Works);
        node.is_paused = false;
    }
}
