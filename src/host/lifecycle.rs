//! Start, shutdown, and changes of settings.

use super::alarm::Alarm;
use super::driver::DriverState;
use super::events::{Handler, wake};
use super::persistence::Generators;
use super::settings::{self, Config};
use super::{HOST, Host, counters, log_unavailable, with_host};
use crate::engine::{Engine, Saved};
use crate::ffi::{self, Ctx, Lock, Setup};
use crate::ledger::Signals;
use crate::ledger::database::{Address, Database};
use crate::ledger::file::{FileLedger, IfDamaged};
use crate::stored::identity::LedgerId;

const SIGNALS: Signals = Signals {
    wake,
    warn: ffi::warn,
};

pub fn start(setup: &Setup, config: Config) -> Result<(), String> {
    let ctx = setup.ctx();
    setup.add_data_type::<Generators>()?;
    let mut host = open(ctx, config)?;
    counters::follow_engine(&mut host, ctx);
    counters::warn_of_unknown_commands(ctx);
    HOST.replace(ctx.lock(), Some(host))
        .map_err(|_| "the module was loaded from within itself")?;
    setup.subscribe::<Handler>();
    Ok(())
}

fn open(ctx: Ctx, config: Config) -> Result<Host, String> {
    let random =
        || getrandom::u64().map_err(|error| format!("the system has no random numbers: {error}"));
    let seed = random()?;
    let new_id = LedgerId(random()?);
    let if_damaged = match config.address {
        Some(_) => IfDamaged::SetAside,
        None => IfDamaged::Refuse,
    };
    let (file, saved) = FileLedger::open(&config.ledger_file, new_id, if_damaged, SIGNALS)?;
    let path = file.shown_path();
    if file.was_created {
        ffi::notice(&format!("created the ledger {path}"));
    } else {
        ffi::notice(&format!(
            "the ledger {path} has {} generators",
            saved.names.totals().generators
        ));
    }
    file.set_timeout(config.engine.timeout);
    let mut state = DriverState::new(file, seed);
    let started = connect(&mut state, &config, &saved).and_then(|()| {
        Alarm::start(wake).map_err(|error| format!("cannot start a thread: {error}"))
    });
    let alarm = match started {
        Ok(alarm) => alarm,
        Err(message) => {
            end_threads(state);
            return Err(message);
        }
    };
    let settings = config.engine.clone();
    let has_url = config.address.is_some();
    let driver = &mut state.driver(ctx.lock(), Some(ctx));
    Ok(Host {
        engine: Engine::start(saved, settings, has_url, ctx.is_replica(), driver),
        state,
        config,
        alarm,
        ledger_watch: Default::default(),
        command_clock: Default::default(),
        is_cluster: ctx.is_cluster(),
        has_incr: ctx.has_command(b"INCR", 2) && ctx.has_command(b"INCRBY", 3),
        dialect: counters::Dialect::of_server(ctx),
        was_paused: false,
        first_directory: std::env::current_dir().ok(),
        permissions: Default::default(),
        refusals: Default::default(),
        scratch: Vec::new(),
    })
}

/// A move that was under way at the last stop goes on from its old table, whichever URL the settings have now.
fn connect(state: &mut DriverState, config: &Config, saved: &Saved) -> Result<(), String> {
    if let Some((old_url, planned)) = saved.unfinished_move() {
        let old_address = config.address_of(old_url)?;
        ffi::notice("a change of ledger was interrupted, and goes on now");
        let database = start_database(state)?;
        database.change_address(Some(old_address), None);
        database.change_address(config.address.clone(), Some(planned));
    } else if config.address.is_some() {
        start_database(state)?.change_address(config.address.clone(), None);
    }
    Ok(())
}

/// Unless its thread is running already.
fn start_database(state: &mut DriverState) -> Result<&Database, String> {
    let database = match state.database.take() {
        Some(database) => database,
        None => Database::start(
            format!("{} pid {}", settings::hostname(), std::process::id()),
            SIGNALS,
        )?,
    };
    Ok(state.database.insert(database))
}

pub fn shut_down(ctx: Ctx) {
    with_host(ctx.lock(), |host| {
        counters::report_written_keys(host, ctx);
        let (engine, mut driver) = host.in_context(ctx);
        engine.remember_last_numbers(&mut driver);
    });
    stop(ctx.lock());
}

pub fn stop(lock: Lock) {
    let Ok(Some(mut host)) = HOST.replace(lock, None).map_err(log_unavailable) else {
        return;
    };
    host.state.file.renew_stamp();
    let (engine, mut driver) = host.in_callback(lock);
    engine.stop(&mut driver);
    if !(host.alarm.stop() & end_threads(host.state)) {
        ffi::warn("a thread of the module had failed");
    }
}

/// `false` if one had failed.
fn end_threads(state: DriverState) -> bool {
    state.database.is_none_or(Database::stop) & state.file.close()
}

/// CONFIG SET has changed some settings, and puts them back if this refuses.
pub fn apply_settings(ctx: Ctx) -> Result<(), String> {
    let apply = |host: &mut Host| {
        let config = Config::read(ctx)?;
        if config.address.is_some() {
            start_database(&mut host.state)?;
        }
        host.state.file.set_timeout(config.engine.timeout);
        let old_address = host.config.address.clone();
        let (engine, mut driver) = host.in_context(ctx);
        engine.configure(config.engine.clone(), &mut driver);
        if config.address != old_address {
            let old_url = old_address.as_ref().map(Address::url_without_password);
            let planned = engine.change_url(old_url, config.address.is_some(), &mut driver);
            let database = host
                .state
                .database
                .as_ref()
                .expect("one of the URLs has started it");
            database.change_address(config.address.clone(), planned);
            let (engine, mut driver) = host.in_context(ctx);
            engine.finish_url_change(&mut driver);
        }
        host.config = config;
        counters::follow_engine(host, ctx);
        Ok(())
    };
    // During the load there is nothing to apply them to yet.
    HOST.with(ctx.lock(), apply).unwrap_or(Ok(()))
}
