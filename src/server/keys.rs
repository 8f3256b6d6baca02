//! From a key to its generator, and from a changed generator to its key, ledger and replicas.

use super::Module;
use super::carrier::Carrier;
use super::ffi::{Arg, Ctx, Value};
use super::table::Slot;
use crate::core::error::{Cause, Error, Result};
use crate::core::generator::{Extent, Generator};
use crate::core::name::Name;
use crate::core::record::Record;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum KeyState {
    Present,
    Missing,
    String,
}

/// A name's entry, if the table has one, and what became of its key.
#[derive(Clone, Copy)]
pub struct Found {
    pub slot: Option<Slot>,
    pub key: KeyState,
}

impl Found {
    #[inline]
    pub fn refuse_string(self) -> Result<Self> {
        if self.key == KeyState::String {
            return Err(Cause::WrongType.error(
                "the key holds a string; to take over an INCR counter, use IDGEN.CREATE key SEQUENCE ADOPT",
            ));
        }
        Ok(self)
    }
}

pub fn wrong_type() -> Error {
    Cause::WrongType.error("Operation against a key holding the wrong kind of value")
}

impl Module {
    /// The slot of a name whose key is in place.
    #[inline(always)]
    pub(super) fn find_present(&mut self, ctx: Ctx, key: Arg, now_ms: i64) -> Option<Slot> {
        let name = (ctx.db(), key.bytes());
        self.sightings.find(&self.table, name, now_ms).or_else(|| {
            let found = self.find(ctx, key).ok()?;
            let slot = found.slot.filter(|_| found.key == KeyState::Present)?;
            self.sightings.note(name, slot);
            Some(slot)
        })
    }

    pub(super) fn find(&mut self, ctx: Ctx, key: Arg) -> Result<Found> {
        ctx.with_value(key, |value| {
            let key_state = match value {
                Value::Generator(carrier) => {
                    let slot = match *carrier {
                        Carrier::Bound(slot)
                            if self.table.entry(slot).name.parts() == (ctx.db(), key.bytes()) =>
                        {
                            slot
                        }
                        // The value has come from another name.
                        _ => self.bind(Name::new(ctx.db(), key.bytes()), carrier),
                    };
                    return Ok(Found {
                        slot: Some(slot),
                        key: KeyState::Present,
                    });
                }
                Value::Missing => KeyState::Missing,
                Value::String => KeyState::String,
                Value::Other => return Err(wrong_type()),
            };
            let slot = self.table.find(&Name::new(ctx.db(), key.bytes()));
            Ok(Found {
                slot,
                key: key_state,
            })
        })
    }

    /// The generator of `key`, for a command that only reads.
    pub fn read(&mut self, ctx: Ctx, key: Arg) -> Result<&Generator> {
        let slot = self.find(ctx, key)?.refuse_string()?.slot;
        let generator = slot.map(|slot| self.table.generator(slot));
        let generator = (generator.filter(|generator| generator.record().is_live()))
            .ok_or_else(Record::unknown_name)?;
        generator.catch_up(self.confirmer.progress());
        Ok(generator)
    }

    /// The keys of the live generators in `db` among `limit` slots, and the slot to go on from.
    pub fn scan(&self, db: u32, start: usize, limit: usize) -> (Vec<&[u8]>, Option<usize>) {
        let entries = self
            .table
            .slots(start, limit)
            .map(|slot| self.table.entry(slot));
        let keys = entries
            .filter(|entry| entry.generator.record().is_live() && entry.name.parts().0 == db)
            .map(|entry| entry.name.parts().1);
        let next = start.saturating_add(limit);
        (keys.collect(), (next < self.table.len()).then_some(next))
    }

    /// A copy of the name's generator to try a change on, so that a refusal changes nothing.
    pub(super) fn draft(&self, found: Found) -> Generator {
        let known = found
            .slot
            .map(|slot| self.table.entry(slot).generator.clone());
        let mut draft = known.unwrap_or_default();
        draft.catch_up(self.confirmer.progress());
        draft
    }

    pub(super) fn keep_draft(&mut self, ctx: Ctx, key: Arg, draft: Generator) -> Slot {
        let slot = self.table.find_or_add(Name::new(ctx.db(), key.bytes()));
        self.table.update(slot, |generator| *generator = draft);
        slot
    }

    /// Puts the key right, and sends the state to the replicas, the AOF and the ledger if it has
    /// changed or the key has. The command itself is never replicated, since it reads the clock.
    pub(super) fn publish(&mut self, ctx: Ctx, key: Arg, slot: Slot, key_state: KeyState) {
        let generator = self.table.generator(slot);
        let extent = match (generator.record().is_live(), key_state) {
            (true, KeyState::Present) | (false, KeyState::Missing)
                if generator.ticket().is_some() =>
            {
                return;
            }
            (true, KeyState::Present) => Extent::Changes,
            (true, _) => {
                if key_state == KeyState::String {
                    ctx.replicate_delete(key);
                }
                ctx.set_carrier(key, Carrier::Bound(slot));
                Extent::Whole
            }
            (false, _) => {
                ctx.delete(key);
                Extent::Whole
            }
        };
        let ticket = self.ledger.next_ticket();
        let record = generator.publish(ticket, extent);
        ctx.replicate_merge(key, &record.encode());
        self.ledger
            .write(self.table.entry(slot).name.clone(), record);
        self.confirmer.note_published(ticket);
        self.schedule();
    }
}
