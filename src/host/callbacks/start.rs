//! Loading the module: opens the ledgers, starts the engine, and subscribes to the server's events.

use super::events::Handler;
use crate::engine::ports::store::StoreKind;
use crate::engine::{Engine, Saved, StartRole};
use crate::ffi::{self, Ctx, Setup};
use crate::host::counters;
use crate::host::driver::{DriverState, Generators, SIGNALS};
use crate::host::server::dialect::Dialect;
use crate::host::settings::Config;
use crate::host::state::{HOST, Host};
use crate::host::wake::alarm::Alarm;
use crate::host::wake::wake;
use crate::ledger::file::{FileLedger, IfDamaged};
use crate::stored::identity::LedgerId;

pub fn start(setup: &Setup, config: Config) -> Result<(), String> {
    let ctx = setup.ctx();
    setup.add_data_type::<Generators>()?;
    let mut host = open(ctx, config)?;
    counters::follow_engine(&mut host, ctx);
    counters::warn_of_unknown_commands(ctx);
    HOST.replace(ctx.lock(), Some(host))
        .map_err(|_| "idgen cannot be loaded from within one of its own calls")?;
    setup.subscribe::<Handler>();
    Ok(())
}

fn open(ctx: Ctx, config: Config) -> Result<Host, String> {
    let random = || {
        getrandom::u64().map_err(|error| {
            format!("cannot get random numbers from the operating system: {error}")
        })
    };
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
            _ = state.end_threads();
            return Err(message);
        }
    };
    let settings = config.engine.clone();
    let configured = StoreKind::for_url(config.address.as_ref());
    let role = if ctx.is_replica() {
        StartRole::Replica
    } else {
        StartRole::Primary
    };
    let driver = &mut state.driver(ctx.lock(), Some(ctx));
    Ok(Host {
        engine: Engine::start(saved, settings, configured, role, driver),
        state,
        config,
        alarm,
        ledger_watch: Default::default(),
        command_clock: Default::default(),
        is_cluster: ctx.is_cluster(),
        dialect: Dialect::of_server(ctx),
        was_paused: false,
        first_directory: std::env::current_dir().ok(),
        permissions: Default::default(),
        refusals: Default::default(),
        scratch: Vec::new(),
    })
}

/// Connects to the SQL ledger, if there is one. If the server stopped in the middle of a move to another ledger, that
/// move goes on from the old table, whichever URL the settings have at this start.
fn connect(state: &mut DriverState, config: &Config, saved: &Saved) -> Result<(), String> {
    if let Some((old_url, planned)) = saved.unfinished_move() {
        let old_address = config.address_of(old_url)?;
        ffi::notice(
            "a move to another ledger was interrupted when the server stopped. idgen continues it now",
        );
        let database = state.start_database()?;
        database.change_address(Some(old_address));
        database.plan_move(config.address.clone(), planned);
    } else if config.address.is_some() {
        state
            .start_database()?
            .change_address(config.address.clone());
    }
    Ok(())
}
