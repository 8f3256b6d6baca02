//! Keeps each name's record in step in four places: memory, the ledger file, the Redis key and the replicas.
//!
//! This folder owns [`Records`]. `loading_and_receiving` merges the records that arrive, `keys` reads and changes keys,
//! and `tombstones` applies hashed tombstones. It may call `names`, `hashed_tombstones`, and the parts below the
//! catalog.

mod keys;
mod load_state;
mod loading_and_receiving;
mod tombstones;
mod trust;

pub use keys::effect_on_own_key;
pub use load_state::LoadSource;

use std::collections::BTreeSet;

use super::hashed_tombstones::HashedTombstones;
use super::names::{NameIndex, Names};
use crate::engine::context::Context;
use crate::engine::model::generator::Generator;
use crate::engine::ports::driver::{Audience, Driver};
use crate::stored::Stored;
use crate::stored::incarnation::Incarnation;
use crate::stored::message::{KeyEffect, Message};
use crate::stored::name::Name;
use crate::stored::record::Record;
use load_state::Load;

#[derive(Default)]
pub struct Records {
    names: Names,
    hashed_tombstones: HashedTombstones,
    load: Option<Load>,
    /// The names whose records have changed outside a ledger write, as by RESTORE. The SQL ledger has yet to get them.
    unsent: BTreeSet<NameIndex>,
    /// The names that hold a copy of another key's generator, which a client has brought with RENAME or the like.
    /// The replicas may not have noticed, so they have yet to be sent these records.
    unpublished_copies: BTreeSet<NameIndex>,
}

impl Records {
    pub fn of(names: Names, hashed_tombstones: HashedTombstones) -> Self {
        Self {
            names,
            hashed_tombstones,
            ..Self::default()
        }
    }

    #[inline(always)]
    pub fn names(&self) -> &Names {
        &self.names
    }

    #[inline(always)]
    pub fn names_mut(&mut self) -> &mut Names {
        &mut self.names
    }

    /// The generator at `index`, decoded and ready for use.
    pub fn generator(&mut self, index: NameIndex, cx: &Context) -> &mut Generator {
        let generator = &mut self.names.decode(index).generator;
        generator.refresh(
            cx.authority.reserve_generation(),
            &cx.settings.horizon,
            cx.now.wall_ms,
        );
        generator
    }

    pub fn find(&mut self, name: &Name, cx: &Context) -> Option<&mut Generator> {
        let index = self.names.find(name.parts())?;
        Some(self.generator(index, cx))
    }

    pub fn find_live(&mut self, name: &Name, cx: &Context) -> Option<&mut Generator> {
        self.find(name, cx).filter(|it| it.record().is_live())
    }

    /// A copy of the generator to try a change on, so that a refusal changes nothing.
    pub fn draft(&mut self, name: &Name, cx: &Context) -> Generator {
        let mut draft = self.find(name, cx).cloned().unwrap_or_default();
        draft.refresh(
            cx.authority.reserve_generation(),
            &cx.settings.horizon,
            cx.now.wall_ms,
        );
        // A server in doubt cannot know whether another server has taken the released IDs since.
        if cx.authority.doubt().is_some() {
            draft.withdraw_release();
        }
        draft
    }

    /// Changes the generator in memory only, and adds the name if it is new. Saving and publishing are up to the
    /// caller.
    pub fn update<R>(
        &mut self,
        name: &Name,
        cx: &Context,
        change: impl FnOnce(&mut Generator) -> R,
    ) -> (NameIndex, R) {
        let index = self.names.find_or_add(name.parts());
        self.generator(index, cx);
        (index, self.names.update(index, change))
    }

    /// Queues the record for the ledger file. Unlike a ledger write, this has no outcome to wait for.
    pub fn save(&mut self, index: NameIndex, driver: &mut dyn Driver) {
        self.names.note_save(index);
        let packed = self.names.packed(index);
        let name = Name::from(packed.name());
        driver.file().save(&name, packed.record_bytes().into());
    }

    /// Brings the key, the replicas and the AOF up to date. The message leaves out the daily counts of `before`, which
    /// the replicas have already. The record is replicated and never the command, because a command's result depends on
    /// the clock.
    pub fn publish(&mut self, index: NameIndex, before: &Record, key: KeyEffect, cx: &mut Context) {
        let name = Name::from(self.names.name(index));
        let record = self.names.record(index).into_owned();
        self.change_key(&name, key, &record, cx.driver);
        let message = Message::Record {
            record: record.without_counts_of(before).encode(),
            key,
            ledger_versions: cx.authority.ledger_versions(),
        };
        cx.driver
            .replicate(Some(&name), &message.encode(), Audience::ReplicasAndAof);
    }

    /// Raises the remembered number of a listed key, in memory, in the file and on the replicas.
    pub fn remember(&mut self, name: &Name, number: i64, cx: &mut Context) {
        self.apply_hashed_tombstone(name, cx);
        let incarnation = Incarnation(cx.driver.random());
        let (index, before) = self.update(name, cx, |generator| {
            let before = generator.record().clone();
            if generator.is_jump_to(number) {
                generator.outdate_ranges();
            }
            generator.remember(number, incarnation);
            before
        });
        self.save(index, cx.driver);
        if cx.authority.may_replicate() {
            self.publish(index, &before, KeyEffect::Leave, cx);
        }
        self.note_unsent(index, cx);
    }

    fn note_unsent(&mut self, index: NameIndex, cx: &Context) {
        if cx.authority.has_url() {
            self.unsent.insert(index);
        }
    }

    pub fn has_unsent(&self) -> bool {
        !self.unsent.is_empty()
    }

    pub fn take_unsent(&mut self) -> Option<NameIndex> {
        self.unsent.pop_first()
    }
}
