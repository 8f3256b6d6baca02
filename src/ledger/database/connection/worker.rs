//! The database's thread: connects, does its work step by step, and connects again after any failure.

use std::error::Error;
use std::sync::{Arc, MutexGuard};
use std::time::{Duration, Instant};

use tokio::time::error::Elapsed;
use tokio::time::{sleep, timeout, timeout_at};

use super::address::{Address, Options};
use super::groups::Groups;
use super::mysql::Mysql;
use super::postgres::Postgres;
use super::row::{Backend, Failure, StoredRow};
use super::watch::{Changes, Watch};
use crate::engine::driver::{ClaimOutcome, News};
use crate::ledger::database::{Exchange, Shared, TableName, Walk};
use crate::ledger::{Signals, lock};

/// A step that takes this long is abandoned, with its connection.
const PATIENCE: Duration = Duration::from_secs(5);
const CHECK_PAUSE: Duration = Duration::from_millis(500);
const RETRY_PAUSE: Duration = Duration::from_millis(250);
/// The shortest that the timer can do.
const GATHER_PAUSE: Duration = Duration::from_millis(1);
/// The rows that one step of a walk reads. A claim waits behind one such step at most.
const PAGE: usize = 500;

pub struct Worker {
    address: Address,
    table: TableName,
    shared: Arc<Shared>,
    signals: Signals,
    groups: Groups,
    watch: Watch,
    /// The address's host to try first.
    host: usize,
    /// Whether the table has existed at this address.
    has_seen_table: bool,
    risky_settings: Vec<String>,
}

impl Worker {
    pub fn new(
        address: Address,
        table: TableName,
        writer: String,
        shared: Arc<Shared>,
        signals: Signals,
    ) -> Self {
        Self {
            address,
            table,
            shared,
            signals,
            groups: Groups::default(),
            watch: Watch::new(writer),
            host: 0,
            has_seen_table: false,
            risky_settings: Vec::new(),
        }
    }

    pub async fn run(mut self) {
        loop {
            let new_address = self.exchange().new_address.take();
            if let Some(address) = new_address {
                (self.address, self.host, self.has_seen_table) = (address, 0, false);
                self.watch = Watch::new(std::mem::take(&mut self.watch.writer));
            }
            (self.exchange().health.busy_since).get_or_insert_with(Instant::now);
            if let Err(failure) = self.connect_and_serve().await {
                self.host = (self.host + 1) % self.address.hosts.len();
                self.fail(&failure);
                if self.host == 0 {
                    sleep(RETRY_PAUSE).await;
                }
            }
        }
    }

    fn exchange(&self) -> MutexGuard<'_, Exchange> {
        lock(&self.shared.exchange)
    }

    /// Returns when the address has changed.
    async fn connect_and_serve(&mut self) -> Result<(), Failure> {
        let password = self.address.read_password()?;
        let (password, table) = (password.as_deref(), self.table.clone());
        match self.address.hosts[self.host].clone() {
            Options::Postgres(options) => {
                let backend =
                    timeout(PATIENCE, Postgres::connect(&options, password, &table)).await??;
                self.serve(backend).await
            }
            Options::Mysql(options) => {
                let backend =
                    timeout(PATIENCE, Mysql::connect(&options, password, &table)).await??;
                self.serve(backend).await
            }
        }
    }

    async fn serve(&mut self, mut backend: impl Backend) -> Result<(), Failure> {
        let result = self.work(&mut backend).await;
        if let Some(failure) = result.as_ref().err().filter(|it| it.is::<Elapsed>()) {
            self.fail(failure);
            // If this fails too, the database is out of reach, and gets no further statement either.
            let (Ok(_) | Err(_)) = timeout(PATIENCE, backend.cancel()).await;
        }
        result
    }

    async fn work(&mut self, backend: &mut impl Backend) -> Result<(), Failure> {
        timeout(PATIENCE, self.open_table(backend)).await??;
        let (mut check_at, mut is_leaving) = (Instant::now() + CHECK_PAUSE, false);
        loop {
            let walk = {
                let mut exchange = lock(&self.shared.exchange);
                self.groups.add(exchange.claims.drain(..));
                // The new database is to get every name of this one, also those that this server has not met.
                if exchange.new_address.is_some() && !std::mem::replace(&mut is_leaving, true) {
                    exchange.walk = Some(Walk::numbered(0));
                }
                if is_leaving && exchange.walk.is_none() && exchange.news.is_empty() {
                    return Ok(());
                }
                exchange.walk.clone().filter(|_| exchange.news.len() < PAGE)
            };
            let is_check_due = Instant::now() >= check_at;
            if !(self.groups.is_ready() || walk.is_some() || is_check_due) {
                let due = self
                    .groups
                    .next_try()
                    .map_or(check_at, |it| it.min(check_at));
                // Either way it is time to look.
                let (Ok(()) | Err(_)) =
                    timeout_at(due.into(), self.shared.has_work.notified()).await;
                continue;
            }
            if self.groups.is_ready() {
                let started = Instant::now();
                self.exchange().health.busy_since = Some(started);
                timeout(PATIENCE, self.run_claims(backend)).await??;
                self.gather(started.elapsed()).await;
            }
            if let Some(walk) = walk {
                self.exchange().health.busy_since = Some(Instant::now());
                timeout(PATIENCE, self.read_page(backend, walk)).await??;
            }
            if is_check_due {
                self.exchange().health.busy_since = Some(Instant::now());
                timeout(PATIENCE, self.check(backend)).await??;
                check_at = Instant::now() + CHECK_PAUSE;
            }
        }
    }

    async fn open_table(&mut self, backend: &mut impl Backend) -> Result<(), Failure> {
        let exists = backend.probe().await?;
        let may_be_new = !self.has_seen_table || self.exchange().may_start_afresh;
        // A row of ours in the table would make the restore fail.
        if !may_be_new && (!exists || backend.read_after(&[], 1).await?.is_empty()) {
            return Err("its table has vanished or been emptied: restore it, or send IDGEN.RESUME to fill a new one from this server".into());
        }
        if !exists {
            backend.create_table().await?;
        }
        let table = backend.full_name().await?;
        if !exists {
            (self.signals.warn)(&format!(
                "created the table {table}. If other servers have a ledger already, this is not theirs, and IDs can \
                 repeat: compare idgen_ledger_table in INFO"
            ));
        }
        let risky_settings = backend.risky_settings().await?;
        for setting in (risky_settings.iter()).filter(|it| !self.risky_settings.contains(it)) {
            (self.signals.warn)(&format!(
                "the ledger's database has {setting}, so its crash or failover can lose commits, and IDs can then repeat"
            ));
        }
        self.risky_settings = risky_settings;
        self.watch.prove(backend).await?;
        // After any break it may be another database, or one that was restored from a backup.
        (self.has_seen_table, self.watch.has_gone_back) = (true, false);
        let mut exchange = self.exchange();
        (exchange.table, exchange.may_start_afresh) = (table, false);
        (exchange.health.failure, exchange.health.is_connecting) =
            (None, exchange.new_address.is_some());
        exchange.health.losses += 1;
        drop(exchange);
        self.tell([]);
        Ok(())
    }

    async fn run_claims(&mut self, backend: &mut impl Backend) -> Result<(), Failure> {
        let started = Instant::now();
        let answers = self.groups.run(backend, &mut self.watch).await?;
        let mut exchange = self.exchange();
        exchange.health.done += answers.len() as u64;
        if (answers.iter()).any(|answer| matches!(answer.1, ClaimOutcome::Won(_))) {
            exchange.health.note_commit(started);
        }
        drop(exchange);
        self.tell((answers.into_iter()).map(|(name, outcome)| News::Answer(name, outcome)));
        Ok(())
    }

    /// Clients that have been answered soon ask again. If the next group left without them, two groups would
    /// take turns, and each client would wait for two round trips.
    async fn gather(&self, round_trip: Duration) {
        if round_trip > 5 * GATHER_PAUSE && !self.exchange().claims.is_empty() {
            sleep(GATHER_PAUSE).await;
        }
    }

    async fn read_page(&mut self, backend: &mut impl Backend, walk: Walk) -> Result<(), Failure> {
        let rows = backend.read_after(&walk.after, PAGE).await?;
        let last = rows.get(PAGE - 1).map(|row| row.id.clone());
        let end = last.is_none().then_some(News::EndOfTable(walk.number));
        let mut exchange = self.exchange();
        if exchange.walk.as_ref() == Some(&walk) {
            exchange.walk = last.map(|after| Walk { after, ..walk });
        }
        drop(exchange);
        self.tell(news_of(rows, walk.number).chain(end));
        Ok(())
    }

    async fn check(&mut self, backend: &mut impl Backend) -> Result<(), Failure> {
        if !backend.probe().await? {
            return Err("its table has been dropped".into());
        }
        match self.watch.check(backend).await? {
            Changes::Rows(rows) => self.tell(news_of(rows, 0)),
            Changes::TooMany => self.tell([News::MissedChanges]),
        }
        Ok(())
    }

    /// Ends a step.
    fn tell(&mut self, news: impl IntoIterator<Item = News>) {
        let has_gone_back = std::mem::take(&mut self.watch.has_gone_back);
        if has_gone_back {
            (self.signals.warn)(
                "the ledger's table has gone back, as after a restore: writing back what it lacks",
            );
        }
        let mut exchange = self.exchange();
        exchange.health.busy_since = None;
        exchange.health.losses += u64::from(has_gone_back);
        exchange.news.extend(news);
        drop(exchange);
        self.shared.has_news.notify_all();
        (self.signals.wake)();
    }

    fn fail(&mut self, failure: &Failure) {
        let cause = match failure.is::<Elapsed>() {
            true => format!("it has not answered for {} seconds", PATIENCE.as_secs()),
            false => self.address.advise(describe(&**failure)),
        };
        let mut exchange = lock(&self.shared.exchange);
        exchange.health.failure = Some(format!("the ledger's database fails: {cause}").into());
        exchange.health.done = exchange.health.queued;
        self.groups.add(exchange.claims.drain(..));
        drop(exchange);
        let names = self.groups.give_up().into_iter();
        self.tell(names.map(|name| News::Answer(name, ClaimOutcome::Unknown)));
    }
}

impl Drop for Worker {
    /// After a panic in a driver, the status must not stay healthy.
    fn drop(&mut self) {
        self.fail(&"its thread has stopped, so restart this server".into());
    }
}

fn news_of(rows: Vec<StoredRow>, walk: u64) -> impl Iterator<Item = News> {
    (rows.into_iter()).filter_map(move |row| Some(News::Row(row.name()?, row.into_row(), walk)))
}

/// An error with its causes. Neither driver puts a password into one.
pub fn describe(error: &dyn Error) -> String {
    let mut text = error.to_string();
    for cause in std::iter::successors(error.source(), |cause| (*cause).source()) {
        if !text.contains(&cause.to_string()) {
            text = format!("{text}: {cause}");
        }
    }
    text
}
