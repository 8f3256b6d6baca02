//! Applying hashed tombstones to records, so that an old RDB or AOF does not bring a dropped generator back.

use super::Records;
use super::keys::has_own_key;
use crate::engine::context::Context;
use crate::engine::ports::driver::Driver;
use crate::stored::message::KeyEffect;
use crate::stored::name::Name;
use crate::stored::record::{Origin, Record};

impl Records {
    /// Keeps a hashed tombstone that has come from the SQL ledger or from the primary.
    pub fn receive_hashed_tombstone(
        &mut self,
        hashed_tombstone: Name,
        record: Vec<u8>,
        driver: &mut dyn Driver,
    ) {
        driver.file().save(&hashed_tombstone, record.clone());
        self.hashed_tombstones.add(hashed_tombstone, record);
    }

    /// Checks the next few names for a hashed tombstone. Says whether there is more to do.
    pub fn apply_some_hashed_tombstones(&mut self, cx: &mut Context) -> bool {
        for index in self.hashed_tombstones.step(self.names.len()) {
            self.apply_hashed_tombstone(&self.names.name(index).into(), cx);
        }
        !self.hashed_tombstones.is_empty()
    }

    /// Merges the name's hashed tombstone, if one is waiting. A call does this first, so that it cannot use a dropped
    /// generator that the walk has yet to reach.
    pub(super) fn apply_hashed_tombstone(&mut self, name: &Name, cx: &mut Context) {
        if self.hashed_tombstones.is_empty() {
            return;
        }
        let Some(index) = self.names.find(name.parts()) else {
            return;
        };
        let Some(hashed_tombstone) = self.hashed_tombstones.take(name) else {
            return;
        };
        let before = self.names.record(index).into_owned();
        self.merge(name, hashed_tombstone, Origin::Replayed, cx);
        let may_publish =
            cx.authority.may_replicate() && self.load.is_none() && !cx.driver.is_paused();
        if may_publish && before.is_in_use() && !self.names.summary(index).is_in_use() {
            let effect = if has_own_key(name, cx.driver) {
                KeyEffect::Delete
            } else {
                KeyEffect::Leave
            };
            self.publish(index, &before, effect, cx);
        }
    }

    /// Reads the name's hashed tombstone from the ledger file, and may wait for the disk. RESTORE has to bring a
    /// dropped generator back as a new incarnation, or that tombstone would drop it again later.
    pub(super) fn fetch_hashed_tombstone(
        &mut self,
        name: &Name,
        arrived: &Record,
        cx: &mut Context,
    ) {
        let is_live_here = |index| self.names.record(index).is_same_generator(arrived);
        let file = cx.driver.file();
        if !file.progress().has_hashed_tombstones
            || self.names.find(name.parts()).is_some_and(is_live_here)
        {
            return;
        }
        let hashed_tombstone = name.hashed_tombstone();
        let page = file.hashed_tombstones(&hashed_tombstone, 1, cx.settings.timeout);
        if let Some((found, record)) = page.unwrap_or_default().pop()
            && found == hashed_tombstone
        {
            self.hashed_tombstones.add(hashed_tombstone, record);
        }
    }
}
