//! The engine's inputs for what a load, replication or RESTORE brings: records, and the ledger versions that they came
//! from.

use super::records::{LoadSource, Records, effect_on_own_key};
use crate::engine::context::Context;
use crate::engine::model::key::{KeyState, KeyValue, wrong_type};
use crate::engine::ports::driver::Audience;
use crate::id::error::{Error, Result, invalid};
use crate::stored::identity::LedgerVersion;
use crate::stored::message::{Announcement, KeyEffect, Message};
use crate::stored::name::{Name, NameRef};
use crate::stored::packed::Packed;
use crate::stored::record::{Origin, Record};
use crate::stored::{Stored, hashed_tombstone, legacy};

pub struct Arrivals<'a> {
    pub(in crate::engine) records: &'a mut Records,
    pub(in crate::engine) cx: Context<'a>,
}

/// Who has sent an IDGEN.SYNC, IDGEN.MERGE or IDGEN.BARRIER.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum SentBy {
    /// The command is part of a primary's replication stream.
    Primary,
    ClientOrAof,
}

/// Whether the server tells the module that a RESTORE has succeeded.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum RestoreReport {
    Follows,
    Missing,
}

impl Arrivals<'_> {
    /// IDGEN.SYNC.
    pub fn message(&mut self, name: &Name, bytes: &[u8], sent_by: SentBy) -> Result<()> {
        let origin = self.origin_of_command(sent_by);
        match Message::decode(bytes).ok_or_else(|| self.note_unreadable(damaged()))? {
            Message::Record {
                record,
                key,
                ledger_versions,
            } => {
                let record = self.decode(&record)?;
                self.note_ledger_versions(ledger_versions.iter(), origin);
                self.merge_and_pass_on(name, record, key, origin)?;
            }
            // The other messages concern only a replica of their sender. A cluster's primary also gets them, in another
            // primary's stream, while it imports slots.
            _ if !(sent_by == SentBy::Primary && self.cx.authority.is_replica()) => {}
            Message::Announcement(it) => self.cx.authority.note_announcement(&it, self.cx.driver),
            Message::HashedTombstones(hashed_tombstones) => {
                for (digest, record) in hashed_tombstones {
                    self.records.receive_hashed_tombstone(
                        Name::hashed_tombstone_of(&digest),
                        record,
                        self.cx.driver,
                    );
                }
            }
            Message::RecordSyncBegins => self.cx.authority.hand_over().begin_record_sync(),
            Message::RecordSyncEnds(id) => self.cx.authority.hand_over().end_record_sync(id),
        }
        Ok(())
    }

    /// IDGEN.MERGE, from the AOF or the replication stream of a version before 2.0.
    pub fn legacy_merge(&mut self, name: &Name, bytes: &[u8], sent_by: SentBy) -> Result<()> {
        let origin = self.origin_of_command(sent_by);
        let record = self.decode(bytes)?;
        self.note_legacy(record.is_live(), origin);
        let key = match self.cx.driver.key(name) {
            KeyValue::String(_) | KeyValue::OtherType
                if !record.is_live() && origin != Origin::Client =>
            {
                KeyEffect::Leave
            }
            _ => effect_on_own_key(&record),
        };
        self.merge_and_pass_on(name, record, key, origin)
    }

    /// IDGEN.BARRIER, from the AOF or the replication stream of a version before 2.0.
    pub fn legacy_barrier(&mut self, bytes: &[u8], sent_by: SentBy) -> Result<()> {
        let origin = self.origin_of_command(sent_by);
        if origin == Origin::Client {
            return Ok(());
        }
        for (name, record) in
            legacy::read_barrier(bytes).ok_or_else(|| self.note_unreadable(damaged()))?
        {
            self.note_legacy(record.is_live(), origin);
            self.records
                .receive_record(&name, record, origin, &mut self.cx);
        }
        Ok(())
    }

    /// The announcement at the start of an RDB, before its keys.
    pub fn header(&mut self, announcement: &Announcement) {
        match self.records.loading_from() {
            Some(LoadSource::Primary) => self
                .cx
                .authority
                .note_announcement(announcement, self.cx.driver),
            _ => self
                .cx
                .authority
                .note_data(announcement.ledger_versions.iter()),
        }
        self.cx
            .authority
            .hand_over()
            .note_snapshot(announcement.has_all_records);
    }

    /// Precedes each record of an RDB from before 2.0, which has no header.
    pub fn note_legacy_snapshot(&mut self, record: &[u8]) {
        let origin = self.records.origin_of_value();
        self.note_legacy(!hashed_tombstone::is_dropped(record), origin);
    }

    /// Takes a value from an RDB or from RESTORE, and gives the value for the key. It was saved under the name `home`,
    /// and goes into the key `place`, if the server tells which key that is.
    ///
    /// RESTORE can still fail after this call. So if the server reports a successful RESTORE, the record is merged only
    /// then, by [`Self::key`].
    pub fn value(
        &mut self,
        place: Option<NameRef>,
        home: &Name,
        record: &[u8],
        restore: RestoreReport,
    ) -> Result<Packed> {
        if place == Some(home.parts())
            && let Some(known) = self.records.same_as_loaded(home, record)
        {
            return Ok(known);
        }
        let record = self.decode(record)?;
        let is_loading = self.records.loading_from().is_some();
        if let Some(place) = place.filter(|_| !is_loading) {
            self.records.names().check_name(place)?;
        }
        let Some(place) = place.filter(|_| is_loading || restore == RestoreReport::Missing) else {
            return Ok(Packed::new(home.parts(), &record));
        };
        Ok(self
            .records
            .receive_value(&place.into(), home, record, &mut self.cx))
    }

    /// A record that an RDB holds after its keys, because no key carried that record.
    pub fn keyless(&mut self, name: &Name, record: &[u8]) -> Result<()> {
        if self.records.same_as_loaded(name, record).is_none() {
            let record = self.decode(record)?;
            let origin = self.records.origin_of_value();
            self.records
                .receive_record(name, record, origin, &mut self.cx);
        }
        Ok(())
    }

    /// RESTORE, RENAME, MOVE or COPY has put a value into the key.
    pub fn key(&mut self, name: &Name) {
        if let KeyValue::Generator(value) = self.cx.driver.key(name) {
            self.records.receive_key(name, &value, &mut self.cx);
        }
    }

    fn decode(&mut self, record: &[u8]) -> Result<Record> {
        Record::decode(record).map_err(|error| self.note_unreadable(error))
    }

    /// A record could not be read. If it came from this replica's primary, the replica no longer has every record, so a
    /// FAILOVER must not hand it the authority to issue.
    fn note_unreadable(&mut self, error: Error) -> Error {
        self.cx.authority.hand_over().void();
        error
    }

    /// Where an IDGEN.SYNC, MERGE or BARRIER comes from. During a load of the disk, that is the AOF.
    fn origin_of_command(&self, sent_by: SentBy) -> Origin {
        match self.records.loading_from() {
            Some(LoadSource::Disk) => Origin::Replayed,
            Some(LoadSource::Primary) => Origin::Primary,
            None if sent_by == SentBy::Primary => Origin::Primary,
            None => Origin::Client,
        }
    }

    fn note_ledger_versions(
        &mut self,
        ledger_versions: impl Iterator<Item = LedgerVersion>,
        origin: Origin,
    ) {
        if origin.is_own_disk() {
            self.cx.authority.note_data(ledger_versions);
        } else if origin == Origin::Primary && self.cx.authority.is_replica() {
            self.cx.authority.note_stream(ledger_versions);
        }
    }

    fn note_legacy(&mut self, is_live: bool, origin: Origin) {
        let ledger_version = is_live.then_some(LedgerVersion::LegacyData);
        self.note_ledger_versions(ledger_version.into_iter(), origin);
    }

    /// Merges a record from IDGEN.SYNC or IDGEN.MERGE. The key ends up as it was on the server that wrote the record,
    /// so that later commands of the same stream, such as RENAME, find what they found there.
    fn merge_and_pass_on(
        &mut self,
        name: &Name,
        record: Record,
        key: KeyEffect,
        origin: Origin,
    ) -> Result<()> {
        let Self { records, cx } = self;
        if origin == Origin::Client {
            cx.authority.check_is_primary()?;
            let state = records.key_state(name, cx)?;
            if key != KeyEffect::Leave
                && matches!(state, KeyState::String(_) | KeyState::Listed(Some(_)))
            {
                return Err(wrong_type());
            }
        }
        let for_key = records.receive_record(name, record, origin, cx);
        records.change_key(name, key, &for_key, cx.driver);
        if !origin.is_own_disk() {
            // A replica needs this for its own AOF. The merged record is sent, because a client's record may have been
            // accepted only in part.
            let message = Message::Record {
                record: for_key.encode(),
                key,
                ledger_versions: cx.authority.ledger_versions(),
            };
            cx.driver
                .replicate(Some(name), &message.encode(), Audience::ReplicasAndAof);
        }
        Ok(())
    }
}

fn damaged() -> Error {
    invalid!(
        "the message is damaged, or has a format that this version of idgen does not read. Check whether it was \
         written by a newer version"
    )
}
