//! Works out a ledger's status, and writes a line to the log when a ledger gets into trouble or out of it.

use std::sync::Arc;
use std::time::{Duration, Instant};

use crate::engine::Settings;
use crate::engine::ports::store::File;
use crate::ffi;
use crate::ledger::Health;
use crate::ledger::database::Database;
use crate::ledger::file::FileLedger;

/// A ledger is stalled if it makes no progress for this long, or for `timeout-ms` if that is shorter.
const STALL: Duration = Duration::from_secs(1);
/// A connection to the database can go silent while the engine has queued no work. So its health is checked this often.
const DATABASE_CHECK: Duration = Duration::from_millis(500);

/// What the log has last said about each ledger, so that no line is repeated.
#[derive(Default)]
pub struct LedgerWatch {
    file_trouble: Option<Arc<str>>,
    file_losses: u64,
    database_trouble: Option<Arc<str>>,
}

fn stall_time(settings: &Settings) -> Duration {
    STALL.min(settings.timeout)
}

fn is_stalled(health: &Health, stall: Duration) -> bool {
    health.condition(Instant::now).silent_for >= stall
}

/// `ledger_status` and `ledger_file_status` in INFO.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum LedgerStatus {
    Ok,
    Connecting,
    Refilling,
    Stalled,
    Failing,
}

impl LedgerStatus {
    pub fn of(health: &Health, is_refilling: bool, settings: &Settings) -> Self {
        let troubles = [&health.failure, &health.no_room, &health.move_trouble];
        if troubles.into_iter().any(Option::is_some) {
            Self::Failing
        } else if health.has_locked_row || is_stalled(health, stall_time(settings)) {
            Self::Stalled
        } else if health.is_connecting {
            Self::Connecting
        } else if is_refilling {
            Self::Refilling
        } else {
            Self::Ok
        }
    }

    pub fn is_in_trouble(self) -> bool {
        matches!(self, Self::Stalled | Self::Failing)
    }

    pub fn word(self) -> &'static str {
        match self {
            Self::Ok => "ok",
            Self::Connecting => "connecting",
            Self::Refilling => "refilling",
            Self::Stalled => "stalled",
            Self::Failing => "failing",
        }
    }
}

impl LedgerWatch {
    /// Logs what has changed, and returns the time for the next check.
    pub fn watch(
        &mut self,
        file_ledger: &FileLedger,
        database: Option<&Database>,
        settings: &Settings,
    ) -> Option<Instant> {
        let file = file_ledger.health();
        let stall = stall_time(settings);
        log_change(&mut self.file_trouble, &file, stall, "the ledger's disk");
        let losses = file_ledger.progress().losses;
        if std::mem::replace(&mut self.file_losses, losses) != losses {
            ffi::warn(&format!(
                "the ledger file {} was deleted or replaced while in use. idgen is writing every generator to it \
                 again. Keep the server running until IDGEN.DOCTOR says OK",
                file_ledger.shown_path()
            ));
        }
        let busy_since = file.busy_since.filter(|_| self.file_trouble.is_none());
        let database_check = database.map(|database| {
            log_change(
                &mut self.database_trouble,
                &database.health(),
                stall,
                "the ledger's database",
            );
            Instant::now() + DATABASE_CHECK
        });
        let stalls_at = busy_since.map(|since| since + stall);
        stalls_at.into_iter().chain(database_check).min()
    }
}

fn log_change(logged: &mut Option<Arc<str>>, health: &Health, stall: Duration, what: &str) {
    let stalled =
        || format!("{what} is stalled: it has been given work, and has not answered").into();
    let trouble = health
        .error()
        .or_else(|| is_stalled(health, stall).then(stalled));
    if trouble != *logged {
        match &trouble {
            Some(trouble) => ffi::warn(trouble),
            None => ffi::notice("the ledger works again"),
        }
        *logged = trouble;
    }
}
