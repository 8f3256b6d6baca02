//! Going through all the names a few at a time, so that no turn of the server's loop takes long.

use crate::engine::model::name_index::NameIndex;

#[derive(Clone, Default)]
pub struct Walk {
    /// `None` while the walk is not running.
    next: Option<usize>,
}

impl Walk {
    pub fn start(&mut self) {
        self.next = Some(0);
    }

    pub fn stop(&mut self) {
        self.next = None;
    }

    pub fn is_running(&self) -> bool {
        self.next.is_some()
    }

    /// The next `limit` of the `total` names, or the rest. The walk stops after the last name.
    pub fn step(&mut self, total: usize, limit: usize) -> impl Iterator<Item = NameIndex> + use<> {
        let start = self.next.unwrap_or(total);
        let end = total.min(start + limit);
        self.next = (end < total).then_some(end);
        (start..end).map(|number| NameIndex(number as u32))
    }
}
