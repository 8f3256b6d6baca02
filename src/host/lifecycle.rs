//! Start, shutdown, and changes of settings.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use super::alarm::Alarm;
use super::events::{Handler, wake};
use super::ledger_watch::LedgerWatch;
use super::persistence::Generators;
use super::{HOST, Host, Turn, incr, log_unavailable, replication, settings};
use crate::engine::effect::Writes;
use crate::engine::table::Table;
use crate::engine::{Engine, Now, Start};
use crate::ffi::{self, Ctx, Lock, Setup};
use crate::ledger::database::{Address, Database, TableName};
use crate::ledger::file::FileLedger;
use crate::ledger::{Ledger, Signals};

/// How long a load or a shutdown waits for one commit. No client is being served then.
pub const LONG_PATIENCE: Duration = Duration::from_secs(30);
const SIGNALS: Signals = Signals {
    wake,
    warn: ffi::warn,
};

pub fn start(setup: &Setup) -> Result<(), String> {
    let ctx = setup.ctx();
    setup.add_data_type::<Generators>()?;
    let host = open(ctx)?;
    HOST.replace(ctx.lock(), Some(host))
        .map_err(|_| "the module was loaded from within itself")?;
    incr::apply_prefixes(ctx);
    setup.subscribe::<Handler>();
    Ok(())
}

fn open(ctx: Ctx) -> Result<Host, String> {
    let seed =
        getrandom::u64().map_err(|error| format!("the system has no random numbers: {error}"))?;
    let path = PathBuf::from(OsString::from_vec(settings::LEDGER_FILE.get(ctx.lock())));
    let mut table = Table::default();
    let resume = |name, record, bookmark| table.resume(name, record, bookmark);
    let file = FileLedger::open(&path, resume, SIGNALS)?;
    ffi::notice(&match file.was_created {
        true => format!("created the ledger {}", file.shown_path()),
        false => format!(
            "the ledger {} has {} generators",
            file.shown_path(),
            table.live()
        ),
    });
    let url = settings::LEDGER_URL.get(ctx.lock());
    let (alarm, database) = match start_threads(ctx.lock(), &url) {
        Ok(threads) => threads,
        Err(message) => {
            close(file, BTreeMap::new(), BTreeMap::new());
            return Err(message);
        }
    };
    let start = Start {
        settings: settings::for_engine(),
        is_shared: database.is_some(),
        // No role event fires at start-up.
        is_replica: ctx.is_replica(),
        is_ledger_new: file.was_created,
        mark: file.mark,
        seed,
    };
    let now = Now {
        wall_ms: ffi::now_ms(),
        steady: Duration::ZERO,
    };
    let mut host = Host {
        engine: Engine::new(table, start, now),
        ledger: Ledger { file, database },
        ledger_watch: LedgerWatch::new(url),
        blocked: BTreeMap::new(),
        alarm,
        turn: Turn::default(),
        command_clock: Default::default(),
        started: Instant::now(),
        is_cluster: ctx.is_cluster(),
        counters: Default::default(),
        snapshot: Vec::new(),
        scratch: Vec::new(),
    };
    replication::warn_if_uncovered(&host, ctx.lock());
    if ctx.is_replica() {
        replication::check_link(&mut host, ctx.lock());
    }
    host.ask_for_turn();
    Ok(host)
}

fn start_threads(lock: Lock, url: &[u8]) -> Result<(Alarm, Option<Database>), String> {
    let alarm = Alarm::start(wake).map_err(|error| format!("cannot start a thread: {error}"))?;
    let start_database = || {
        let table = TableName::parse(&settings::LEDGER_TABLE.get(lock))?;
        let writer = format!("{} pid {}", settings::hostname(), std::process::id());
        Database::start(Address::parse(url)?, table, writer, SIGNALS)
    };
    match (!url.is_empty()).then(start_database).transpose() {
        Ok(database) => Ok((alarm, database)),
        Err(message) => {
            alarm.stop();
            Err(message)
        }
    }
}

/// Records the counts and the cursors, so that the next start leaves no gap.
pub fn stop(lock: Lock) {
    let Ok(Some(mut host)) = HOST.replace(lock, None).map_err(log_unavailable) else {
        return;
    };
    let (records, bookmarks) = host.engine.core.last_writes();
    if !(host.alarm.stop() & host.ledger.database.is_none_or(Database::stop)) {
        ffi::warn("a thread of the module had failed");
    }
    close(host.ledger.file, records, bookmarks);
}

fn close(file: FileLedger, records: Writes, bookmarks: Writes) {
    if !file.close(records, bookmarks, LONG_PATIENCE) {
        ffi::warn(
            "the ledger could not be written at shutdown: the next start leaves a gap, as after a crash",
        );
    }
}

pub fn apply_settings(host: &mut Host, ctx: Ctx) {
    let (before, after) = (
        host.engine.core.settings().min_replicas,
        settings::for_engine(),
    );
    host.engine.configure(after);
    if after.min_replicas != before {
        replication::warn_if_uncovered(host, ctx.lock());
    }
    let url = settings::LEDGER_URL.get(ctx.lock());
    if let Some(database) = &mut host.ledger.database
        && url != host.ledger_watch.url
        && let Ok(address) = Address::parse(&url)
    {
        database.change_address(address);
        host.ledger_watch.url = url;
    }
    incr::apply_prefixes(ctx);
}
