//! The kinds of fault, when each may be drawn, and what each does.
//!
//! No ID may repeat under any of these faults, even with the default settings. Only faults that no server can notice
//! are left out. Examples are the loss of all state at once, a disk that is rolled back, and a database that loses
//! commits which no running primary remembers.

use super::disk::{Contents, SimHealth};
use super::failovers::FailoverMode;
use super::machine::Directory;
use super::node::SimNode;
use super::world::{Expected, Flaw, Ledgers, SERVERS, World};
use crate::id::calendar::DAY_MS;
use crate::stored::identity::LedgerId;
use crate::stored::persistent_state::{Header, PersistentState};

/// An event on one server, or on the database. A few are harmless, or repair earlier faults.
#[derive(Clone, Copy, Debug)]
pub enum Fault {
    Crash,
    /// A clean shutdown and a start.
    Restart,
    /// A replica restarts without its `replicaof`.
    RestartAsPrimary,
    /// The server writes an RDB, and begins a new AOF.
    Save,
    /// The operator copies the server's directory.
    BackUp,
    /// The server's directory is replaced by a backup, which may be another server's.
    Restore,
    /// Only the server's RDB and AOF are replaced by a backup. Its ledger file stays.
    RestoreData,
    /// A new machine takes the server's place, with some server's RDB or with no files.
    Wipe,
    /// The ledger file is deleted while the server runs.
    LoseLedgerInUse,
    /// The ledger file is deleted while the server is down. The stamp file stays, so the server notices the loss.
    LoseLedger,
    MoveDirectory,
    Disk(SimHealth),
    /// The server's connection to the database hangs or fails.
    Network(SimHealth),
    /// The database commits a write whose sender has not had a reply, and may have given up.
    LateCommit,
    /// The ledger's table is dropped or emptied.
    LoseTable,
    RestoreTable,
    /// The database goes back to a backup. The only primary still has the records that the table has lost.
    LoseCommits,
    /// A standby of the database takes over, and lacks the last commits. Any number of primaries are running.
    DatabaseFailover,
    DropConnections,
    /// A primary changes its ledger by CONFIG SET.
    Move,
    /// Another server gets the URL that the operator wants, by CONFIG SET or a restart.
    FollowUrl,
    RemoveUrl,
    /// A primary removes the pattern of its listed keys with CONFIG SET, and later sets the pattern again.
    LeavePattern,
    /// A replica loses its link to its primary.
    CutLink,
    /// REPLICAOF NO ONE. The old primary keeps running.
    Promote,
    Failover,
    ForcedFailover,
    RejectedFailover,
    PromoteAsForecast,
    /// The server becomes a replica of any other server, which may itself be a replica.
    Follow,
    /// A primary issues IDs that no replica hears of. It crashes, loads an RDB from before those IDs, and at once gets
    /// a FAILOVER. Only its ledger file knows the IDs, so the record sync has to carry them to the replica.
    IssueAlone,
    /// A replica is promoted after its primary has died. When the old primary is back, `idgen-cli recover` ends the
    /// doubt.
    PromoteAndRecover,
    /// A mistaken ADVANCE, and a REWIND.
    Rewind,
    /// CLIENT PAUSE WRITE.
    Pause,
    StepClock,
    /// All clocks jump to three seconds before the end of the next day.
    NextDay,
    /// The server's disk and network work again, and its pause ends.
    Fix,
    /// No server has authority, so the operator repairs the deployment as the manual says.
    RestoreService,
}

/// Each fault with its weight.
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
        (RestoreService, 4),
    ]
};

/// Chooses the faults of one run. When some kinds are left out, the other kinds meet each other more often.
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
                Fault::Save | Fault::BackUp | Fault::Fix | Fault::RestoreService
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

    /// Whether the fault is possible on server `index` at this moment, and lies within idgen's promise.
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
            // Only a server's own ledger file knows the IDs that the server has issued under its node ID. If that file
            // went back or vanished, the server would repeat those IDs while it is in doubt.
            Fault::Restore | Fault::LoseLedgerInUse if self.has_node_ids => false,
            // When ledgers change, the server's URL may lead to a table that is not the one in use. Only the lost file
            // would have shown that.
            Fault::LoseLedger => !is_changing,
            Fault::Restore | Fault::RestoreData => !self.backups.is_empty(),
            Fault::Network(_) | Fault::LateCommit | Fault::DropConnections => {
                self.ledgers != Ledgers::File
            }
            // Every server must have synced which ledger it uses. A server that has not would take the missing table
            // for a first start, as after the loss of all state at once.
            Fault::LoseTable => {
                self.lost_table.is_none()
                    && self.table_has_rows(self.url)
                    && SERVERS.into_iter().all(|it| self.remembers_a_ledger(it))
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
            // A server on a new disk that finds no table would take that for a first start. So the manual has the
            // primary create the table before any other server gets the URL.
            Fault::FollowUrl => {
                let finds_no_table = self.url.is_some() && !self.table_has_rows(self.url);
                node.config.url != self.url
                    && self.lost_table.is_none()
                    && !has_authority
                    && (self.remembers_a_ledger(index) || !finds_no_table)
            }
            Fault::RemoveUrl => is_changing && node.config.url.is_some(),
            Fault::IssueAlone => has_authority && node.config.url.is_none() && !node.is_paused,
            Fault::Pause | Fault::LeavePattern => !is_replica,
            Fault::RestoreService => {
                !is_replica && !SERVERS.into_iter().any(|it| self.nodes[it].has_authority())
            }
            _ => true,
        }
    }

    /// Whether the server knows of any ledger, and would still know of it after a crash.
    fn remembers_a_ledger(&self, index: usize) -> bool {
        let node = &self.nodes[index];
        let authority = node.engine.authority();
        (authority.access().has_authority() || !authority.used_ledgers().is_empty())
            && !node.machine.disk.has_unsynced_state()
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
                // The ledger file may not have recorded the demotion yet, so the server may still have its authority.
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
            Fault::Failover => self.fail_over_under_load(index, FailoverMode::Normal),
            Fault::ForcedFailover => self.fail_over_under_load(index, FailoverMode::Force),
            Fault::Follow => {
                let other = self.random.usize(SERVERS);
                // Replication must not form a circle.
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
            Fault::RestoreService => self.restore_service(index),
        }
    }

    /// Whether a server with a node ID may lose its ledger file. Its new file cannot know that the node ID has been
    /// used, so the server has to learn that from the other servers. Each of them must have synced that fact.
    ///
    /// No real file has the ID 0, so `is_only_user` is false exactly when the other server knows of some user.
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

    pub fn fix(&mut self, index: usize) {
        let node = &mut self.nodes[index].machine;
        node.disk.health = SimHealth::Works;
        node.network.set(SimHealth::Works);
        node.is_paused = false;
    }
}
