//! Evidence from data, from a primary and from the database. It takes effect at the next `settle`.

use super::Right;
use super::hand_over::HandOver;
use super::state::Link;
use crate::engine::ports::driver::Driver;
use crate::engine::ports::store::Found;
use crate::stored::identity::Mark;
use crate::stored::message::Announcement;
use crate::stored::site::Site;
use crate::stored::standing::{Evidence, Role};

impl Right {
    /// From this server's own RDB or AOF.
    pub fn note_data(&mut self, marks: impl Iterator<Item = Mark>) {
        let evidence = match self.state.standing.role {
            Role::Replica => Evidence::Primary,
            _ => Evidence::Data,
        };
        for mark in marks {
            let is_covered =
                self.state.file_mark().covers(mark) || self.state.standing.taken_over.covers(mark);
            if !is_covered && self.state.standing.add_source(mark, evidence) {
                self.end_term();
                // Its primary has not vouched for this data.
                self.hand_over.void();
            }
        }
    }

    /// From the stream of this replica's primary.
    pub fn note_stream(&mut self, marks: impl Iterator<Item = Mark>) {
        marks.for_each(|mark| _ = self.state.standing.add_source(mark, Evidence::Primary));
    }

    pub fn note_announcement(&mut self, announcement: &Announcement, driver: &mut dyn Driver) {
        if !announcement
            .primary
            .is_some_and(|it| it.has_right && !it.has_url)
        {
            self.hand_over.void();
        }
        self.state.take_announcement(announcement);
        self.announcements += 1;
        if self.table().is_none() {
            self.look_again(driver);
        }
    }

    pub fn hand_over(&mut self) -> &mut HandOver {
        &mut self.hand_over
    }

    /// Data from before 2.0 names no ledger, so it counts as another's only if it has generators that this
    /// one has never known.
    pub fn note_checked(&mut self, has_unknown_generators: bool, driver: &mut dyn Driver) {
        self.state
            .standing
            .sources
            .retain(|it| !it.mark.is_earlier());
        if has_unknown_generators {
            self.state
                .standing
                .add_unknown_source(Evidence::UnknownGenerators, driver.random());
        }
    }

    pub fn note_found(&mut self, found: Found, site: Option<Site>) {
        if self.state.link.has_url() {
            self.state.link = Link::Reached(found);
            self.state.site = site;
        }
    }

    pub(super) fn look_again(&self, driver: &mut dyn Driver) {
        if let Some(table) = driver.table() {
            table.look_again();
        }
    }
}
