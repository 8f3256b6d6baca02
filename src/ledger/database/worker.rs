//! The database's thread: connects, does its work step by step, and connects again after any failure.

use std::sync::{Arc, MutexGuard};
use std::time::Duration;

use super::groups::Groups;
use super::handle::{Handle, Reading, Requests, Shared};
use super::leaving::{OldTable, Place};
use super::row::{Backend, Failure, PAGE, Silence, System};
use super::watch::{Changes, OtherTable, Page, Watch};
use crate::engine::store::{Found, News, Outcome, Verdict};
use crate::ledger::health::{Mail, Signals};
use crate::stored::identity::{Identity, LedgerId};

const CHECK_PAUSE: Duration = Duration::from_millis(500);
const RETRY_PAUSE: Duration = Duration::from_millis(250);
/// Until each host has been tried, one gets only this long to answer, so that a call can still get its reply.
const HASTE: Duration = Duration::from_millis(300);
/// After a group that has taken twice this long, the next waits this long at most for the clients of the last.
const GATHER_PAUSE: Duration = Duration::from_millis(5);

pub struct Worker<S: System> {
    shared: Arc<Shared<S::Address>>,
    signals: Signals,
    address: Option<S::Address>,
    /// The address's host to try first.
    host: usize,
    /// How many connections have failed since one last worked.
    failures: usize,
    /// Whether the engine has yet to hear that a change of the address has taken effect.
    is_leaving: bool,
    table_to_retire: Option<LedgerId>,
    last_place: Option<Place<S::Address>>,
    groups: Groups,
    watch: Watch<S>,
    /// What the engine has last been told, and the table in which a write has succeeded on this connection.
    told: Option<Found>,
    proved: Option<LedgerId>,
    /// Whether a group of claims has failed, and no row has been seen to fit since.
    may_be_full: bool,
}

impl<S: System> Worker<S> {
    /// `writer` is for the column `written_by`.
    pub fn new(handle: &Handle<S>, writer: String, signals: Signals) -> Self {
        Self {
            shared: handle.0.clone(),
            signals,
            address: None,
            host: 0,
            failures: 0,
            is_leaving: false,
            table_to_retire: None,
            last_place: None,
            groups: Groups::default(),
            watch: Watch::new(writer),
            told: None,
            proved: None,
            may_be_full: false,
        }
    }

    pub async fn run(mut self) {
        loop {
            let change = self.mail().requests.change.take();
            if let Some(change) = change {
                self.address = change.address;
                self.host = 0;
                self.failures = 0;
                self.is_leaving = true;
                self.table_to_retire = change.retire;
            }
            self.give_up_claims();
            let Some(address) = self.address.clone() else {
                self.leave(None).await;
                self.shared.has_work.notified().await;
                continue;
            };
            self.mail().health.busy_since.get_or_insert_with(S::now);
            match self.connect_and_serve(&address).await {
                Err(failure) if !failure.is::<OtherTable>() => {
                    let has_hope = self.has_untried_host(&address);
                    self.failures += 1;
                    self.host = (self.host + 1) % S::hosts(&address);
                    if !has_hope {
                        self.fail(&S::describe(&address, &failure));
                        S::within(RETRY_PAUSE, self.new_address()).await;
                    }
                }
                _ => {}
            }
        }
    }

    fn mail(&self) -> MutexGuard<'_, Mail<Requests<S::Address>>> {
        self.shared.mailbox.lock()
    }

    fn has_untried_host(&self, address: &S::Address) -> bool {
        self.failures + 1 < S::hosts(address)
    }

    async fn new_address(&self) {
        while self.mail().requests.change.is_none() {
            self.shared.has_work.notified().await;
        }
    }

    /// Returns when the address has changed.
    async fn connect_and_serve(&mut self, address: &S::Address) -> Result<(), Failure> {
        let connecting = S::step(S::connect(address, self.host));
        let mut backend = if self.has_untried_host(address) {
            S::within(HASTE, connecting).await.ok_or(Silence)??
        } else {
            connecting.await?
        };
        self.proved = None;
        let result = self.serve(&mut *backend).await;
        if let Some(failure) = result.as_ref().err().filter(|it| it.is::<Silence>()) {
            self.fail(&failure.to_string());
            // If this fails too, the database is out of reach, and gets no further statement either.
            let (Ok(_) | Err(_)) = S::step(backend.cancel()).await;
        }
        result
    }

    async fn serve(&mut self, backend: &mut dyn Backend) -> Result<(), Failure> {
        if self.is_leaving {
            // The old table is retired only once the new address has proved to work.
            S::step(self.check_keeps_commits(backend)).await?;
            S::step(self.watch.look(backend)).await?;
            self.leave(Some(backend)).await;
        }
        S::step(self.report(backend, None)).await?;
        let mut check_at = S::now() + CHECK_PAUSE;
        loop {
            let (identity, must_report, reading) = {
                let mut mail = self.shared.mailbox.lock();
                let has_room = mail.news.len() < PAGE && self.watch.table().is_some();
                let requests = &mut mail.requests;
                if requests.change.is_some() {
                    return Ok(());
                }
                self.groups.add(requests.claims.drain(..), S::now());
                let must_report = std::mem::take(&mut requests.look_again)
                    || requests.identity.is_some()
                    || self.told.as_ref() != Some(self.watch.found());
                (
                    requests.identity.take(),
                    must_report,
                    requests.reading.clone().filter(|_| has_room),
                )
            };
            let is_check_due = S::now() >= check_at;
            if !(must_report || self.groups.is_ready() || reading.is_some() || is_check_due) {
                let due = self
                    .groups
                    .next_try()
                    .map_or(check_at, |it| it.min(check_at));
                S::within(due - S::now(), self.shared.has_work.notified()).await;
                continue;
            }
            if must_report {
                self.begin_step();
                S::step(self.report(backend, identity)).await?;
            }
            if self.groups.is_ready() {
                self.begin_step();
                S::step(self.run_claims(backend)).await?;
            }
            if let Some(reading) = reading {
                self.begin_step();
                S::step(self.read_page(backend, reading)).await?;
            }
            if is_check_due {
                self.begin_step();
                S::step(self.check(backend)).await?;
                check_at = S::now() + CHECK_PAUSE;
            }
        }
    }

    /// Finishes a change of the address, if one is under way.
    async fn leave(&mut self, new: Option<&mut dyn Backend>) {
        if !std::mem::take(&mut self.is_leaving) {
            return;
        }
        let mut has_retired = false;
        if let Some(old) = self.last_place.clone()
            && Some(old.table) == self.table_to_retire
        {
            match self.retire_and_read(&old, new).await {
                Ok(is_done) => has_retired = is_done,
                Err(failure) => (self.signals.warn)(&format!(
                    "the table at the last ledger-url cannot be read: {}",
                    S::describe(&old.address, &failure)
                )),
            }
        }
        self.end_step([News::Left { has_retired }]);
    }

    async fn retire_and_read(
        &mut self,
        old: &Place<S::Address>,
        new: Option<&mut dyn Backend>,
    ) -> Result<bool, Failure> {
        let Some(mut old) = S::step(OldTable::<S>::open(old, self.watch.writer.clone())).await?
        else {
            return Ok(false);
        };
        if let Some(new) = new
            && S::step(old.is_also(new, &mut self.watch)).await?
        {
            return Ok(false);
        }
        if !S::step(old.retire()).await? {
            return Ok(false);
        }
        while let Some(rows) = S::step(old.next_page()).await? {
            self.end_step(rows.into_iter().filter_map(|row| row.into_news(None)));
            while self.mail().news.len() >= PAGE {
                self.shared.has_work.notified().await;
            }
            self.begin_step();
        }
        Ok(true)
    }

    /// Tells the engine what lies at the address, after giving it an `identity` if it is as the engine has found it.
    async fn report(
        &mut self,
        backend: &mut dyn Backend,
        identity: Option<(Found, Identity)>,
    ) -> Result<(), Failure> {
        self.check_keeps_commits(backend).await?;
        self.watch.look(backend).await?;
        if let Some((found, identity)) = identity.filter(|it| it.0 == *self.watch.found())
            && self.watch.set_identity(backend, &identity).await?
            && found == Found::Missing
        {
            (self.signals.warn)(&format!(
                "created the table {}. If other servers have a ledger already, this is not theirs, and IDs can \
                 repeat: compare idgen_ledger_table in INFO",
                backend.full_name().await?
            ));
        }
        let mut news = Vec::new();
        if self.watch.table() != self.proved {
            self.open_table(backend).await?;
            // After any break it may have been restored from a backup.
            news.push(News::MayLackRecords);
        }
        self.told = Some(self.watch.found().clone());
        news.push(News::Found(self.watch.found().clone()));
        self.check_has_room(backend).await;
        self.failures = 0;
        let mut mail = self.mail();
        mail.health.failure = None;
        mail.health.is_connecting = mail.requests.change.is_some();
        drop(mail);
        self.end_step(news);
        Ok(())
    }

    async fn open_table(&mut self, backend: &mut dyn Backend) -> Result<(), Failure> {
        if let (Some(table), Some(address)) = (self.watch.table(), self.address.clone()) {
            let full_name = backend.full_name().await?;
            self.mail().requests.full_name = full_name;
            self.watch.prove(backend).await?;
            self.watch.has_gone_back = false;
            let host = self.host;
            self.last_place = Some(Place {
                address,
                host,
                table,
            });
        }
        self.proved = self.watch.table();
        Ok(())
    }

    async fn check_keeps_commits(&mut self, backend: &mut dyn Backend) -> Result<(), Failure> {
        if self.address.as_ref().is_some_and(S::accepts_lost_commits) {
            return Ok(());
        }
        match backend.cause_of_lost_commits().await? {
            None => Ok(()),
            Some(cause) => Err(format!(
                "it has {cause}, so a crash can lose commits, and IDs would then repeat. Change that, or take the \
                 risk with accept_lost_commits=true in ledger-url"
            )
            .into()),
        }
    }

    /// Claims go on either way, since those of known names may still commit.
    async fn check_has_room(&mut self, backend: &mut dyn Backend) {
        if self.may_be_full && self.watch.table().is_some() {
            let failure = backend.try_to_add_row().await.err();
            self.may_be_full = failure.is_some();
            let cause = failure
                .zip(self.address.as_ref())
                .map(|(failure, address)| S::describe(address, &failure));
            self.mail().health.trouble =
                cause.map(|it| format!("the ledger's database takes no new names: {it}").into());
        }
    }

    async fn run_claims(&mut self, backend: &mut dyn Backend) -> Result<(), Failure> {
        let started = S::now();
        let verdicts = self.groups.run(backend, &mut self.watch).await;
        self.may_be_full |= verdicts.is_err();
        let verdicts = verdicts?;
        let round_trip = S::now() - started;
        {
            let health = &mut self.mail().health;
            health.done += verdicts.len() as u64;
            health.has_locked_row = self.groups.has_locked_row(S::now());
            let is_win = |it: &Verdict| matches!(it.outcome, Outcome::Won(_));
            if verdicts.iter().any(is_win) {
                health.note_commit(round_trip);
            }
        }
        let expected = verdicts.len() + self.mail().requests.claims.len();
        self.end_step(verdicts.into_iter().map(News::Verdict));
        if round_trip > 2 * GATHER_PAUSE {
            S::within(GATHER_PAUSE, self.gather(expected)).await;
        }
        Ok(())
    }

    /// Clients that have been answered soon ask again. If the next group left with only the first of them, two groups
    /// would take turns, and each client would wait for two round trips.
    async fn gather(&self, claims: usize) {
        while self.mail().requests.claims.len() < claims {
            self.shared.has_work.notified().await;
        }
    }

    async fn read_page(
        &mut self,
        backend: &mut dyn Backend,
        reading: Reading,
    ) -> Result<(), Failure> {
        let Page { rows, next } = self.watch.read_page(backend, &reading.after).await?;
        let number = reading.number;
        let end = next.is_none().then_some(News::EndOfReading(number));
        let mut mail = self.mail();
        if mail.requests.reading == Some(reading) {
            mail.requests.reading = next.map(|after| Reading { number, after });
        }
        drop(mail);
        let rows = rows
            .into_iter()
            .filter_map(|row| row.into_news(Some(number)));
        self.end_step(rows.chain(end));
        Ok(())
    }

    async fn check(&mut self, backend: &mut dyn Backend) -> Result<(), Failure> {
        if self.watch.table().is_none() {
            self.watch.look(backend).await?;
            self.end_step([]);
            return Ok(());
        }
        if !backend.probe().await? {
            return Err(OtherTable.into());
        }
        self.check_keeps_commits(backend).await?;
        self.check_has_room(backend).await;
        match self.watch.check(backend).await? {
            Changes::Rows(rows) => {
                self.end_step(rows.into_iter().filter_map(|row| row.into_news(None)))
            }
            Changes::TooMany => self.end_step([News::MissedChanges]),
        }
        Ok(())
    }

    fn begin_step(&self) {
        self.mail().health.busy_since = Some(S::now());
    }

    fn end_step(&mut self, news: impl IntoIterator<Item = News>) {
        let has_gone_back = std::mem::take(&mut self.watch.has_gone_back);
        if has_gone_back {
            (self.signals.warn)(
                "the ledger's table has gone back, as after a restore: writing back what it lacks",
            );
        }
        let mut mail = self.mail();
        mail.health.busy_since = None;
        mail.news
            .extend(has_gone_back.then_some(News::MayLackRecords));
        mail.news.extend(news);
        drop(mail);
        self.shared.mailbox.has_progress.notify_all();
        (self.signals.wake)();
    }

    fn give_up_claims(&mut self) {
        let mut mail = self.shared.mailbox.lock();
        mail.health.done = mail.health.queued;
        mail.health.has_locked_row = false;
        self.groups.add(mail.requests.claims.drain(..), S::now());
        mail.news
            .extend(self.groups.give_up().into_iter().map(News::Verdict));
        drop(mail);
        self.shared.mailbox.has_progress.notify_all();
        (self.signals.wake)();
    }

    fn fail(&mut self, cause: &str) {
        self.mail().health.failure = Some(format!("the ledger's database fails: {cause}").into());
        self.give_up_claims();
        self.end_step([]);
    }
}

impl<S: System> Drop for Worker<S> {
    /// After a panic in a driver, the status must not stay healthy.
    fn drop(&mut self) {
        self.fail("its thread has stopped, so restart this server");
    }
}
