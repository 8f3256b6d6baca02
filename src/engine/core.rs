//! What both rules work on: the table, and the one path by which a change is kept and published.

use std::hash::{DefaultHasher, Hash, Hasher};

use super::doubt::Doubt;
use super::effect::{
    Answer, Effect, Event, FileProgress, HeldIds, KeyChange, KeyState, Ticket, Writes,
};
use super::generator::{Generator, Term};
use super::grant::{Clock, Grant};
use super::operation::{Circumstances, MAX_LEAD_MS, Operation};
use super::settings::Settings;
use super::survey::Survey;
use super::table::{Slot, Table};
use super::{Now, Start};
use crate::id::error::{Cause, Result, quoted};
use crate::stored::incarnation::Incarnation;
use crate::stored::name::Name;
use crate::stored::record::Record;

/// The records that one step of a refill writes.
const REFILL_STEP: usize = 1000;

#[derive(Default)]
pub struct Stats {
    pub ids_issued: u64,
    pub reservations: u64,
    pub timeouts: u64,
}

pub struct Core {
    pub table: Table,
    pub stats: Stats,
    pub(super) settings: Settings,
    pub(super) term: Term,
    pub(super) doubt: Doubt,
    pub(super) file: FileProgress,
    pub(super) last_ticket: Ticket,
    /// The last ticket of a change that this server has made as a primary.
    pub(super) published: Ticket,
    pub(super) effects: Vec<Effect>,
    is_replica: bool,
    /// The second after this server started or changed its role.
    fresh_second_ms: i64,
    /// A random seed, and how many incarnations have been drawn from it.
    draws: (u64, u64),
    /// Where the walk that writes every record to a new file goes on, and its last write.
    refill: Option<usize>,
    refill_ticket: Ticket,
    survey: Survey,
}

/// A draft that is to become the name's generator.
pub struct Commit {
    pub draft: Generator,
    pub key: KeyState,
    /// Whether a string that it replaces leaves its TTL.
    pub keeps_ttl: bool,
    pub event: Option<Event>,
}

impl Core {
    pub(super) fn new(table: Table, start: &Start, now: Now) -> Self {
        let mut term = Term::default();
        term.is_shared = start.is_shared;
        if start.is_shared {
            // The directory may be a copy, so a bookmark says nothing of what this process has won.
            term.forget_cursors();
        }
        Self {
            table,
            stats: Stats::default(),
            settings: start.settings,
            term,
            doubt: Doubt::new(start.mark, start.is_ledger_new, start.is_shared),
            file: FileProgress::default(),
            last_ticket: 0,
            published: 0,
            effects: Vec::new(),
            is_replica: false,
            fresh_second_ms: next_second_ms(now),
            draws: (start.seed, 0),
            refill: None,
            refill_ticket: 0,
            survey: Survey::default(),
        }
    }

    #[inline]
    pub fn clock(&self, now_ms: i64) -> Clock {
        Clock {
            now_ms,
            fresh_second_ms: self.fresh_second_ms,
        }
    }

    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    pub fn is_replica(&self) -> bool {
        self.is_replica
    }

    pub fn is_in_doubt(&self) -> bool {
        self.doubt.is_in_doubt()
    }

    /// The server has run a batch of commands.
    #[inline]
    pub fn count_turn(&mut self) {
        self.term.turn = self.term.turn.wrapping_add(1);
    }

    /// A generator for a command that only reads.
    pub fn read(&mut self, slot: Slot) -> &Generator {
        let generator = self.table.generator(slot);
        generator.catch_up(&self.term);
        generator
    }

    /// As of the last walk over the table, and whether a new one is still under way.
    pub fn generators_near_end(&mut self, now_ms: i64) -> (usize, bool) {
        let clock = self.clock(now_ms);
        self.survey.generators_near_end(&mut self.table, clock)
    }

    /// For a clean shutdown: the records that have new counts, and the bookmarks.
    pub fn last_writes(&mut self) -> (Writes, Writes) {
        let (mut records, mut bookmarks) = (Vec::new(), Vec::new());
        // With a shared ledger, what lies below the ceiling may be another server's.
        let keeps_cursors = !self.term.is_shared;
        for slot in self.table.slots(0, usize::MAX) {
            let name = Name::from(self.table.entry(slot).name);
            let generator = self.read(slot);
            if generator.has_unpublished_counts() {
                records.push((name.clone(), generator.record().encode()));
            }
            if let Some(bookmark) = generator.bookmark().filter(|_| keeps_cursors) {
                bookmarks.push((name, bookmark.encode()));
            }
        }
        // One sort is several times as fast as an insertion for each name.
        (Writes::from_iter(records), Writes::from_iter(bookmarks))
    }

    pub fn check_is_primary(&self) -> Result<()> {
        // The server itself refuses these commands only on a read-only replica.
        if self.is_replica {
            return Err(Cause::ReadOnly
                .error("a replica cannot issue IDs or change generators: use the primary"));
        }
        Ok(())
    }

    /// A copy of the name's generator to try a change on.
    pub(super) fn draft(&mut self, name: &Name) -> Generator {
        let slot = self.table.find(name.parts());
        let mut draft = slot.map_or_else(Generator::default, |slot| self.read(slot).clone());
        draft.catch_up(&self.term);
        draft
    }

    pub(super) fn apply(
        &mut self,
        operation: &Operation,
        draft: &mut Generator,
        key: KeyState,
        now: Now,
    ) -> Result<Option<Event>> {
        let mut hasher = DefaultHasher::new();
        self.draws.1 += 1;
        self.draws.hash(&mut hasher);
        let circumstances = Circumstances {
            key,
            clock: self.clock(now.wall_ms),
            auto_create: self.settings.auto_create,
            incarnation: Incarnation(hasher.finish()),
        };
        operation.apply(draft, &circumstances)
    }

    /// Keeps a draft, and sends its record to the file, the key, the replicas and the AOF if it has
    /// changed or the key has. The command itself is never replicated, since it reads the clock.
    pub(super) fn commit(&mut self, name: &Name, commit: Commit, now: Now) -> Result<Slot> {
        let Commit { mut draft, key, .. } = commit;
        check_storable(draft.record())?;
        draft.share_definitions(&mut self.table);
        let (is_live, is_changed) = (draft.record().is_live(), draft.ticket().is_none());
        let lead_ms = draft.reached_ms() - now.wall_ms;
        let slot = self.table.find_or_add(name.parts());
        self.table.update(slot, |generator| *generator = draft);

        let keeps_ttl = commit.keeps_ttl;
        let key_change = match (key, is_live) {
            (KeyState::Foreign, _) | (KeyState::String(_), false) => None,
            (KeyState::Generator, true) | (KeyState::Missing, false) => {
                is_changed.then_some(KeyChange::None)
            }
            (KeyState::Generator, false) => Some(KeyChange::Delete),
            (KeyState::Missing, true) => Some(KeyChange::Set(slot)),
            (KeyState::String(_), true) => Some(KeyChange::ReplaceString { slot, keeps_ttl }),
        };
        if is_changed || key_change.is_some() {
            self.published = self.write(slot);
            let generator = self.table.generator(slot);
            let first_new_day = generator.publish(self.published);
            if let Some(change) = key_change {
                let record = generator.record();
                let is_news = change == KeyChange::None && commit.event != Some(Event::Repair);
                let first_day = if is_news {
                    first_new_day
                } else {
                    Some(i32::MIN)
                };
                let bytes = record.with_counts_since(first_day).encode();
                (self.effects).push(Effect::Publish(name.clone(), change, bytes));
            }
        }
        if let Some(event) = commit.event {
            self.effects.push(Effect::Announce(name.clone(), event));
        }
        if matches!(commit.event, Some(Event::Advance | Event::Repair)) && lead_ms > MAX_LEAD_MS {
            self.effects.push(Effect::Warn(format!(
                "{} was advanced to {} seconds ahead of the clock, and its IDs will show that time: if this was a \
                 mistake, use IDGEN.REPAIR",
                quoted(name.parts().1),
                lead_ms / 1000
            )));
        }
        Ok(slot)
    }

    /// Consumes a grant of the generator in `slot`.
    pub(super) fn take(&mut self, slot: Slot, grant: Grant) -> Result<Answer> {
        let term = self.term;
        self.table.update(slot, |generator| {
            let definition = generator.record().sole()?.definition.clone();
            generator.take(&grant, &term);
            Ok(Answer::Ids(HeldIds {
                slot,
                incarnation: generator.record().incarnations().next(),
                definition,
                grant,
            }))
        })
    }

    pub(super) fn write(&mut self, slot: Slot) -> Ticket {
        self.table.end_run(slot);
        let entry = self.table.entry(slot);
        self.last_ticket += 1;
        let record = entry.generator.record().encode();
        (self.effects).push(Effect::Write(self.last_ticket, entry.name.into(), record));
        self.last_ticket
    }

    pub(super) fn observe(&mut self, file: FileProgress) {
        if file.losses != self.file.losses {
            self.refill = Some(0);
            self.doubt.note_marked();
        }
        self.file = file;
        self.settle_doubt();
    }

    pub(super) fn is_refilling(&self) -> bool {
        self.refill.is_some() || self.file.synced < self.refill_ticket
    }

    /// One step of each walk over the table; `true` while there is more to do at once.
    pub(super) fn walk(&mut self, now_ms: i64) -> bool {
        // A lost file is refilled as fast as it takes the records, and its progress causes a turn.
        if let Some(start) = self.refill
            && self.last_ticket - self.file.synced < REFILL_STEP as u64
        {
            for slot in self.table.slots(start, REFILL_STEP) {
                self.refill_ticket = self.write(slot);
            }
            self.refill = Some(start + REFILL_STEP).filter(|&next| next < self.table.len());
        }
        let clock = self.clock(now_ms);
        self.survey.step(&mut self.table, clock)
    }

    pub(super) fn change_role(&mut self, is_replica: bool, now: Now) {
        self.is_replica = is_replica;
        self.fresh_second_ms = next_second_ms(now);
        self.term.forget_cursors();
        if is_replica {
            self.doubt.become_replica(&self.table);
        }
    }

    pub(super) fn take_effects(&mut self) -> Vec<Effect> {
        self.settle_doubt();
        std::mem::take(&mut self.effects)
    }

    fn settle_doubt(&mut self) {
        let is_refilling = self.is_refilling();
        (self.doubt).settle(self.file.synced, is_refilling, &mut self.effects);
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
