//! What both policies work on: the table, and the one path by which a change is kept and published.

use std::hash::{DefaultHasher, Hash, Hasher};

use super::arrivals::Arrivals;
use super::call::{Answer, Call, CallId, HeldIds, WaitingCalls};
use super::doubt::Doubt;
use super::driver::{Driver, Event, KeyChange, Now, Progress, Replicated, Ticket};
use super::generator::{Circumstances, Clock, Generator, Grant, MAX_LEAD_MS, Operation, Term};
use super::keys::KeyState;
use super::replicas::Replicas;
use super::settings::Settings;
use super::strings::Strings;
use super::table::{KeyChecks, KeyValue, NameIndex, Survey, Table};
use crate::id::error::{Cause, Error, Result, quoted};
use crate::stored::incarnation::Incarnation;
use crate::stored::name::Name;
use crate::stored::record::Record;
use crate::stored::roll_call::Part;
use crate::stored::stop_note::{Pages, StopNote};

/// The records that one step of a refill writes.
const REFILL_STEP: usize = 1000;

#[derive(Clone, Copy, Default)]
pub struct Stats {
    pub ids_issued: u64,
    pub reservations: u64,
    pub held_replies: u64,
    pub inline_waits: u64,
    pub timeouts: u64,
    pub counters_lowered: u64,
}

pub struct Core {
    pub table: Table,
    pub key_checks: KeyChecks,
    pub calls: WaitingCalls,
    pub arrivals: Arrivals,
    pub strings: Strings,
    pub replicas: Replicas,
    pub doubt: Doubt,
    pub stats: Stats,
    pub settings: Settings,
    pub term: Term,
    pub is_replica: bool,
    /// As of the start of the present input.
    pub now: Now,
    pub progress: Progress,
    pub last_ticket: Ticket,
    /// The last ticket of a change that this server has made as a primary.
    pub published: Ticket,
    pub survey: Survey,
    /// The second after this server started or changed its role.
    fresh_second_ms: i64,
    /// A random seed, and how many incarnations have been drawn from it.
    draws: (u64, u64),
    /// Where the walk that writes every record to a new file goes on, and its last write.
    refill: Option<usize>,
    refill_ticket: Ticket,
}

impl Core {
    pub fn new(table: Table, doubt: Doubt, settings: Settings, seed: u64, now: Now) -> Self {
        Self {
            replicas: Replicas::new(table.len()),
            table,
            key_checks: KeyChecks::default(),
            calls: WaitingCalls::default(),
            arrivals: Arrivals::default(),
            strings: Strings::default(),
            doubt,
            stats: Stats::default(),
            settings,
            term: Term::default(),
            is_replica: false,
            now,
            progress: Progress::default(),
            last_ticket: 0,
            published: 0,
            survey: Survey::default(),
            fresh_second_ms: next_second_ms(now),
            draws: (seed, 0),
            refill: None,
            refill_ticket: 0,
        }
    }

    pub fn clock(&self) -> Clock {
        self.clock_at(self.now.wall_ms)
    }

    #[inline(always)]
    pub fn clock_at(&self, now_ms: i64) -> Clock {
        Clock {
            now_ms,
            fresh_second_ms: self.fresh_second_ms,
        }
    }

    pub fn generator(&mut self, index: NameIndex) -> &mut Generator {
        let generator = &mut self.table.entry_mut(index).generator;
        generator.refresh(&self.term, &self.settings.horizon, self.now.wall_ms);
        generator
    }

    pub fn check_is_primary(&self) -> Result<()> {
        // The server itself refuses these commands only on a read-only replica.
        if self.is_replica {
            return Err(Cause::ReadOnly
                .error("a replica cannot issue IDs or change generators: use the primary"));
        }
        Ok(())
    }

    /// A copy of the name's generator to try a change on, so that a refusal changes nothing.
    pub fn draft(&mut self, name: &Name) -> Generator {
        let index = self.table.find(name.parts());
        let mut draft = index.map_or_else(Generator::default, |it| self.generator(it).clone());
        draft.refresh(&self.term, &self.settings.horizon, self.now.wall_ms);
        draft
    }

    pub fn apply(
        &mut self,
        operation: &Operation,
        draft: &mut Generator,
        key: KeyState,
    ) -> Result<Option<Event>> {
        let mut hasher = DefaultHasher::new();
        self.draws.1 += 1;
        self.draws.hash(&mut hasher);
        let circumstances = Circumstances {
            key,
            clock: self.clock(),
            auto_create: self.settings.auto_create,
            incarnation: Incarnation(hasher.finish()),
        };
        operation.apply(draft, &circumstances)
    }

    /// Keeps a draft, and tells nobody.
    pub fn update_in_memory(&mut self, name: &Name, mut draft: Generator) -> NameIndex {
        self.table.share_definitions(draft.states_mut());
        let index = self.table.find_or_add(name.parts());
        self.table.update(index, |generator| *generator = draft);
        index
    }

    /// Writes a record that has changed in memory to the file. The replicas get it at their next roll call.
    pub fn write_unsent(&mut self, index: NameIndex, driver: &mut dyn Driver) {
        self.write(index, driver);
        self.replicas.note_sent(index, false);
    }

    /// Keeps a draft, and sends its record to the file, the key, the replicas and the AOF if it has
    /// changed or the key has. The command itself is never replicated, since it reads the clock.
    /// `operation` is the one that has been applied to the draft. Only that may take over a string.
    pub fn commit(
        &mut self,
        name: &Name,
        draft: Generator,
        key: KeyState,
        operation: Option<&Operation>,
        event: Option<Event>,
        driver: &mut dyn Driver,
    ) -> Result<NameIndex> {
        check_storable(draft.record())?;
        let (is_live, is_changed) = (draft.record().is_live(), draft.ticket().is_none());
        let lead_ms = draft.reached_ms() - self.now.wall_ms;
        let index = self.update_in_memory(name, draft);

        if !is_live {
            self.table.forget_key(name.parts());
        }
        let adopter = operation.filter(|it| it.counter_to_adopt(key).is_ok());
        let set = KeyChange::Set {
            value: KeyValue::Bound(index),
            keeps_ttl: adopter.is_some_and(Operation::is_incr),
        };
        let key = self.commit_to_string(index, (key, operation, event), driver);
        let (key, change) = match (key, is_live) {
            (KeyState::String(_), true) if adopter.is_some() => (key, Some(set)),
            (KeyState::String(_) | KeyState::Foreign, _) => (KeyState::Foreign, None),
            (KeyState::Missing, true) => (key, Some(set)),
            (KeyState::Generator, false) => (key, Some(KeyChange::Delete)),
            (key, _) => (key, None),
        };
        if is_changed || change.is_some() {
            let has_all_counts = change.is_some() || event == Some(Event::Repair);
            if change.is_some_and(|change| !driver.change_key(name, change)) {
                let key = quoted(name.parts().1);
                driver.warn(&format!("the server refused to change the key {key}"));
            }
            self.publish(index, key, has_all_counts, driver);
        }
        if let Some(event) = event {
            driver.announce(name, event);
        }
        if matches!(event, Some(Event::Advance | Event::Repair)) && lead_ms > MAX_LEAD_MS {
            driver.warn(&format!(
                "{} was advanced to {} seconds ahead of the clock, and its IDs will show that time: if this was a \
                 mistake, use IDGEN.REPAIR",
                quoted(name.parts().1),
                lead_ms / 1000
            ));
        }
        Ok(index)
    }

    /// `key` is what the key held before the change.
    fn publish(
        &mut self,
        index: NameIndex,
        key: KeyState,
        has_all_counts: bool,
        driver: &mut dyn Driver,
    ) {
        self.published = self.write(index, driver);
        self.replicas.note_sent(index, true);
        let entry = self.table.entry_mut(index);
        let first_new_day = entry.generator.publish(self.published);
        let first_day = has_all_counts.then_some(i32::MIN).or(first_new_day);
        let record = entry.generator.record().with_counts_since(first_day);
        let (name, record) = (&entry.name, record.encode());
        let is_sent = match key {
            KeyState::Foreign => {
                driver.replicate(Replicated::Keyless(&Part::of_one(name, record).encode()))
            }
            KeyState::String(_) => driver.replicate(Replicated::MergeOverString(name, &record)),
            _ => driver.replicate(Replicated::Merge(name, &record)),
        };
        if !is_sent {
            self.note_replication_failed(driver);
        }
    }

    /// The replicas may lack what their offsets will seem to cover.
    pub fn note_replication_failed(&mut self, driver: &mut dyn Driver) {
        driver.warn(
            "internal error: a change could not be replicated, so every record is sent again",
        );
        self.term.forget_confirmations();
        self.replicas.begin_whole_roll_call();
    }

    /// Answers a call whose grant is confirmed.
    pub fn take(
        &mut self,
        index: NameIndex,
        grant: Grant,
        call: &Call,
        driver: &mut dyn Driver,
    ) -> Result<Answer> {
        if call.operation.request().is_none() {
            return Ok(Answer::Ok);
        }
        let (term, key) = (self.term, self.key_state(&call.name, driver)?);
        if !call.can_hold {
            self.check_follows_get(index, &grant, key)?;
        }
        let record = self.table.record(index);
        let (incarnation, definition) = (
            record.incarnations().next(),
            record.sole()?.definition.clone(),
        );
        let issued = self
            .table
            .update(index, |generator| generator.take(grant, &term));
        if let KeyState::Served(_) = key {
            self.raise_string(index, key, driver);
        }
        Ok(Answer::Ids(HeldIds {
            index,
            incarnation,
            definition,
            issued,
        }))
    }

    pub fn write(&mut self, index: NameIndex, driver: &mut dyn Driver) -> Ticket {
        let entry = self.table.entry(index);
        self.last_ticket += 1;
        let record = entry.generator.record().encode();
        driver.write(self.last_ticket, &entry.name, record);
        self.last_ticket
    }

    /// For a clean shutdown. Only a server that `keeps_cursors` leaves bookmarks.
    pub fn stop_notes(&mut self, keeps_cursors: bool, driver: &mut dyn Driver) -> Pages {
        // A note counts only beside its record.
        let unwritten = self.refill.take().unwrap_or(self.table.len());
        for index in self.table.indexes(unwritten, usize::MAX) {
            self.write(index, driver);
        }
        let mut pages = Pages::default();
        for index in self.table.indexes(0, usize::MAX) {
            let generator = self.generator(index);
            let bookmark = generator.bookmark().filter(|_| keeps_cursors);
            let last_use = generator.last_use();
            if bookmark.is_some() || last_use.is_some() {
                pages.add(StopNote {
                    name: self.table.entry(index).name.clone(),
                    bookmark,
                    last_use,
                });
            }
        }
        pages
    }

    pub fn observe(&mut self, driver: &mut dyn Driver) {
        let progress = driver.progress();
        if progress.file.losses != self.progress.file.losses {
            self.refill = Some(0);
            self.doubt.note_marked();
        }
        (self.now, self.progress) = (driver.now(), progress);
        self.settle_doubt(driver);
    }

    pub fn is_synced(&self) -> bool {
        self.progress.file.synced >= self.last_ticket
    }

    pub fn is_refilling_file(&self) -> bool {
        self.refill.is_some() || self.progress.file.synced < self.refill_ticket
    }

    /// One step of each walk over the table; `true` while there is more to do at once.
    pub fn walk(&mut self, driver: &mut dyn Driver) -> bool {
        // A lost file is refilled as fast as it takes the records, and its progress causes a turn.
        if let Some(start) = self.refill
            && self.last_ticket - self.progress.file.synced < REFILL_STEP as u64
        {
            for index in self.table.indexes(start, REFILL_STEP) {
                self.refill_ticket = self.write(index, driver);
            }
            self.refill = Some(start + REFILL_STEP).filter(|&next| next < self.table.len());
        }
        let clock = self.clock();
        self.survey.step(&mut self.table, clock)
    }

    pub fn change_role(&mut self, is_replica: bool) {
        self.is_replica = is_replica;
        self.fresh_second_ms = next_second_ms(self.now);
        self.term.forget_cursors();
        self.strings.walk = Some(0);
        self.replicas.change_role(self.published);
        if is_replica {
            self.doubt.become_replica(self.table.is_empty());
        }
        self.refuse_waiting_calls();
    }

    /// Refuses a call for a cause of its generator's own.
    pub fn refuse(&mut self, id: CallId, call: &Call, error: Error, driver: &mut dyn Driver) {
        if error.cause == Cause::Exhausted
            && call.operation.request().is_some()
            && let Some(index) = self.table.find(call.name.parts())
            && !std::mem::replace(&mut self.generator(index).is_exhaustion_logged, true)
        {
            let (db, key) = call.name.parts();
            driver.warn(&format!(
                "{} in database {db} is exhausted: {error}",
                quoted(key)
            ));
        }
        self.calls.reply(id, Err(error));
    }

    pub fn refuse_waiting_calls(&mut self) {
        let error = Cause::Replicas
            .error("not confirmed: this server's role has changed; retry on the primary");
        while let Some((id, ..)) = self.calls.earliest_deadline() {
            self.calls.reply(id, Err(error.clone()));
        }
    }

    pub fn settle_doubt(&mut self, driver: &mut dyn Driver) {
        let is_refilling = self.is_refilling_file();
        (self.doubt).settle(self.progress.file.synced, is_refilling, driver);
    }
}

/// Whatever is stored must read back, or it would take the whole ledger down.
pub fn check_storable(record: &Record) -> Result<()> {
    if !record.is_valid() {
        return Err(Cause::Invalid.error(
            "this would give the generator a state that cannot be stored, so nothing was changed: check the \
             server's clock, and any ID in the command",
        ));
    }
    Ok(())
}

fn next_second_ms(now: Now) -> i64 {
    (now.wall_ms / 1000 + 1) * 1000
}
