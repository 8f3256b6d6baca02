//! Starts a server again, on its own files or on other files.

use super::checker::DROPPED_DB;
use super::clients::names;
use super::machine::Directory;
use super::node::SimNode;
use super::world::{Expected, Ledgers, World};

impl World {
    /// A crash and a start. In about half of the cases, the end of the AOF is lost.
    pub fn restart(&mut self, index: usize) {
        let mut directory = self.nodes[index].machine.directory();
        directory
            .aof
            .truncate(self.random.usize(..=2 * directory.aof.len()));
        // The ledger file may not have recorded yet that a doubt has begun or ended. Or the file was deleted, and the
        // server has not finished writing the new file.
        let disk = &self.nodes[index].machine.disk;
        if disk.has_unsynced_state() || disk.lacks_records() {
            self.expected[index] = Expected::Either;
        }
        self.start(index, directory);
    }

    /// Replaces the server's process by a new one, which finds the files in `directory`.
    pub fn start(&mut self, index: usize, directory: Directory) {
        self.interrupt(index);
        // After a restore of the table, or a DROP in doubt, the table may lack that DROP. Only the process that ran the
        // DROP can still write it to the table. After a restart, the dropped generator can come back.
        if self.ledgers != Ledgers::File {
            self.allow_repeats_of_generators_dropped_on(index);
        }
        let old = &self.nodes[index].machine;
        self.nodes[index] =
            SimNode::start(old.config.clone(), directory, old.now, self.random.u64(..));
    }

    /// Starts the server on a backup or on a new disk. Does nothing if the server would find no sign of earlier IDs,
    /// and would issue IDs as at a first start. No server can notice that case.
    pub fn start_on_other_files(&mut self, index: usize, directory: Directory) {
        let config = &self.nodes[index].machine.config;
        let has_data = directory
            .rdb
            .as_ref()
            .is_some_and(|rdb| rdb.header.is_some());
        let has_table =
            config.url == self.url && self.ledgers == Ledgers::Table && self.lost_table.is_none();
        let is_copy = directory.ledger.is_some();
        let has_no_url = config.url.is_none();
        let data_names_a_ledger = has_data && has_no_url;
        let stamp_shows_a_copy = is_copy && self.ledgers == Ledgers::File;
        let issues_nothing_at_start =
            (config.primary.is_some() || config.settings.holds_first_start) && has_no_url;
        if !(has_table || data_names_a_ledger || stamp_shows_a_copy || issues_nothing_at_start) {
            return;
        }
        self.expected[index] = match (self.ledgers, config.primary) {
            (Ledgers::File, None) => Expected::InDoubt,
            (Ledgers::Table, None) if !(has_data || is_copy) => Expected::Issues,
            _ => Expected::Either,
        };
        self.start(index, directory);
    }

    fn allow_repeats_of_generators_dropped_on(&mut self, index: usize) {
        for name in names().filter(|name| name.parts().0 == DROPPED_DB) {
            if let Some(record) = self.nodes[index].record(&name).filter(|it| !it.is_live()) {
                self.checker.note_dropped(&name, |incarnation| {
                    record.tombstones.contains(&incarnation)
                });
            }
        }
    }

    /// Notes a restart or a change of role. It allows a gap, begins a new tenure and cuts the link to the primary.
    pub fn interrupt(&mut self, index: usize) {
        self.allow_gap();
        self.tenures[index] += self.nodes.len();
        self.cut_link(index);
    }

    pub fn cut_link(&mut self, index: usize) {
        (self.nodes.iter_mut()).for_each(|node| _ = node.machine.followers.remove(&index));
    }
}
