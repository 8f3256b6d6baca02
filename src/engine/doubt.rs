//! Doubt: this server cannot vouch for its file ledger. A mark beside the ledger carries that over a
//! restart.

use super::driver::{Driver, Ticket};
use super::settings::Settings;
use crate::id::error::{Cause, Result};

/// How the doubt arose. Each holds issuing back in more cases than the one before.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Mark {
    /// As a primary. It holds under `on-lost-ledger hold`.
    Primary,
    /// As a replica, or it has been one since. It also holds under `min-replicas`.
    Replica,
    /// With the shared ledger, where no ID waits for the file. It holds whenever there is no URL.
    Shared,
    /// With the shared ledger, while a primary with the file counted on this one's. It always holds.
    CountedOn,
}

struct Reason {
    mark: Mark,
    text: String,
    /// The doubt ends when this is synced. `None` while records may be missing altogether.
    ends_at: Option<Ticket>,
    /// Whether records may be missing that the stream has already carried.
    needs_whole_roll_call: bool,
}

pub struct Doubt {
    uses_shared_ledger: bool,
    reason: Option<Reason>,
    was_replica: bool,
    /// Until the dataset is loaded: whether this may be a first start.
    may_be_first_start: bool,
    /// Whether the whole roll call that is under way has been taken so far.
    follows_roll_call: bool,
    /// As last given to the driver.
    mark: Option<Mark>,
    is_logged: bool,
}

impl Doubt {
    /// With the shared ledger, the mark is on disk before the first ID, and stays until a clean stop.
    pub fn start(
        mark: Option<Mark>,
        is_ledger_new: bool,
        uses_shared_ledger: bool,
        driver: &mut dyn Driver,
    ) -> std::result::Result<Self, String> {
        let reason = |mark| Reason {
            mark,
            text: String::from(match mark {
                Mark::Shared => {
                    "it last ran with a ledger-url, whose database may know IDs that its file does not"
                }
                _ if is_ledger_new => "it found no ledger at its start",
                _ => "it was in doubt when it stopped",
            }),
            ends_at: None,
            needs_whole_roll_call: matches!(mark, Mark::Replica | Mark::CountedOn),
        };
        let running_mark = mark.max(uses_shared_ledger.then_some(Mark::Shared));
        if let Some(running_mark) = running_mark.filter(|_| running_mark != mark) {
            driver.set_mark_now(running_mark)?;
        }
        Ok(Self {
            uses_shared_ledger,
            reason: mark.map(reason),
            was_replica: mark == Some(Mark::Replica),
            may_be_first_start: is_ledger_new,
            follows_roll_call: false,
            mark: running_mark,
            is_logged: false,
        })
    }

    pub fn is_in_doubt(&self) -> bool {
        self.reason_that_counts().is_some()
    }

    fn reason_that_counts(&self) -> Option<&Reason> {
        (self.reason.as_ref()).filter(|it| !self.uses_shared_ledger || it.mark == Mark::CountedOn)
    }

    /// Refuses to issue, if the reason or the settings ask for that.
    pub fn check(&self, settings: &Settings) -> Result<()> {
        let holds = |reason: &&Reason| {
            reason.mark >= Mark::Shared
                || settings.holds_in_doubt
                || self.was_replica && settings.min_replicas > 0
        };
        match self.reason_that_counts().filter(holds) {
            None => Ok(()),
            Some(Reason { text, .. }) => Err(Cause::Doubt.error(format!(
                "this server is in doubt, because {text}: IDGEN.ADVANCE each generator past the highest ID in \
                 use and then send IDGEN.RESUME, or make it a replica of a server that has them"
            ))),
        }
    }

    /// The dataset is loaded, and clients are served.
    pub fn start_serving(&mut self, is_empty: bool, settings: &Settings) {
        if !(std::mem::take(&mut self.may_be_first_start) && is_empty) {
            return;
        }
        let is_first_start = |reason: &mut Reason| {
            reason.needs_whole_roll_call = true;
            reason.mark == Mark::Primary && !self.was_replica && !settings.holds_in_doubt
        };
        self.reason.take_if(is_first_start);
    }

    pub fn become_replica(&mut self, is_empty: bool) {
        self.was_replica = true;
        if is_empty && self.reason.is_none() {
            self.raise(
                Mark::Replica,
                "it has not yet synced with its primary",
                None,
            );
        }
    }

    pub fn miss_record(&mut self, why: &str) {
        let text = format!("as a replica it could not take a record ({why})");
        let reason = self.raise(Mark::Replica, &text, None);
        (reason.text, reason.needs_whole_roll_call) = (text, true);
        self.follows_roll_call = false;
    }

    /// This replica is about to acknowledge, and has no way to tell its primary what it lacks. Only a
    /// primary with the file and `min-replicas` `counts_on_it`.
    pub fn acknowledge(&mut self, unsynced: Option<Ticket>, counts_on_it: bool) {
        if unsynced.is_some() {
            let text = "as a replica it could not sync its ledger";
            self.raise(Mark::Replica, text, unsynced);
        }
        if let Some(reason) = &mut self.reason
            && self.uses_shared_ledger
            && counts_on_it
        {
            reason.mark = Mark::CountedOn;
        }
    }

    fn raise(&mut self, mark: Mark, text: &str, ends_at: Option<Ticket>) -> &mut Reason {
        self.was_replica = true;
        let reason = self.reason.get_or_insert_with(|| Reason {
            mark,
            text: text.into(),
            ends_at,
            needs_whole_roll_call: false,
        });
        reason.mark = reason.mark.max(mark);
        reason.ends_at = reason.ends_at.and(ends_at);
        reason
    }

    pub fn begin_whole_roll_call(&mut self) {
        self.follows_roll_call = true;
    }

    pub fn end_roll_call(&mut self, ticket: Ticket) {
        let needs_whole = (self.reason.as_ref()).is_some_and(|it| it.needs_whole_roll_call);
        if std::mem::take(&mut self.follows_roll_call) || !needs_whole {
            self.note_has_everything(ticket);
        }
    }

    /// This replica has all that its primary knows, once `ticket` is synced.
    pub fn note_has_everything(&mut self, ticket: Ticket) {
        if let Some(reason) = &mut self.reason {
            (reason.ends_at, reason.needs_whole_roll_call) = (Some(ticket), false);
        }
    }

    /// This primary has merged every row of the shared ledger, and its file has them once `ticket` is synced.
    pub fn note_has_table(&mut self, ticket: Ticket) {
        if (self.reason.as_ref()).is_some_and(|it| matches!(it.mark, Mark::Primary | Mark::Shared))
        {
            self.note_has_everything(ticket);
        }
    }

    pub fn resume(&mut self) {
        (self.reason, self.was_replica) = (None, false);
    }

    /// The ledger has marked itself, as it does before it starts a new file.
    pub fn note_marked(&mut self) {
        self.mark.get_or_insert(Mark::Primary);
    }

    /// The server stops cleanly, and its file has all that it knows.
    pub fn note_clean_stop(&mut self, driver: &mut dyn Driver) {
        if self.uses_shared_ledger && self.reason.as_ref().is_none_or(|it| it.ends_at.is_some()) {
            driver.set_mark(None);
        }
    }

    /// Reports what has changed. The mark stays while a lost file `is_refilling`.
    pub fn settle(&mut self, synced: Ticket, is_refilling: bool, driver: &mut dyn Driver) {
        (self.reason).take_if(|reason| reason.ends_at.is_some_and(|ticket| ticket <= synced));
        let of_role = match self.was_replica {
            true => Mark::Replica,
            false => Mark::Primary,
        };
        let mark = (self.reason.as_ref().map(|reason| reason.mark.max(of_role)))
            .or((is_refilling && self.mark.is_some()).then_some(of_role))
            .max(self.uses_shared_ledger.then_some(Mark::Shared));
        if std::mem::replace(&mut self.mark, mark) != mark {
            driver.set_mark(mark);
        }
        if !self.may_be_first_start && self.is_in_doubt() != self.is_logged {
            self.is_logged = !self.is_logged;
            match self.reason_that_counts() {
                None => driver.notice("this server is no longer in doubt"),
                Some(Reason { text, .. }) => driver.warn(&format!(
                    "this server is in doubt, because {text}. A replica leaves the doubt by itself, once it has all \
                     that its primary knows. On a primary, generators can repeat IDs: IDGEN.ADVANCE each past the \
                     highest ID in use, then send IDGEN.RESUME"
                )),
            }
        }
    }
}
