//! Start, shutdown, and changes of settings.

use std::collections::BTreeMap;
use std::time::Instant;

use super::alarm::Alarm;
use super::events::{self, Handler, wake};
use super::persistence::Generators;
use super::settings::{self, Config};
use super::{HOST, Host, Surroundings, Turn, log_unavailable, served};
use crate::engine::{Engine, Saved, Start};
use crate::ffi::{self, Ctx, Event, Lock, Setup};
use crate::ledger::file::FileLedger;
use crate::ledger::{Ledger, Signals};

const SIGNALS: Signals = Signals {
    wake,
    warn: ffi::warn,
};

pub fn start(setup: &Setup, config: Config) -> Result<(), String> {
    let ctx = setup.ctx();
    setup.add_data_type::<Generators>()?;
    let host = open(ctx, config)?;
    served::apply(ctx, &host.surroundings.config.engine.served);
    HOST.replace(ctx.lock(), Some(host))
        .map_err(|_| "the module was loaded from within itself")?;
    // No event says that the link was up before the load.
    events::pass_on(ctx, Event::LinkToPrimaryUp);
    setup.subscribe::<Handler>();
    Ok(())
}

fn open(ctx: Ctx, config: Config) -> Result<Host, String> {
    let seed =
        getrandom::u64().map_err(|error| format!("the system has no random numbers: {error}"))?;
    let mut saved = Saved::default();
    let file = FileLedger::open(&config.ledger_file, &mut saved, SIGNALS)?;
    (saved.is_new, saved.mark) = (file.was_created, file.mark);
    let path = file.shown_path();
    ffi::notice(&match saved.is_new {
        true => format!("created the ledger {path}"),
        false => format!("the ledger {path} has {} generators", saved.generators()),
    });
    let start = Start {
        settings: config.engine.clone(),
        uses_shared_ledger: config.address.is_some(),
        // No role event fires at start-up.
        is_replica: ctx.is_replica(),
        seed,
    };
    let mut surroundings = Surroundings {
        ledger: Ledger::of(file),
        config,
        blocked: BTreeMap::new(),
        turn: Turn::default(),
        started: Instant::now(),
    };
    let started = Engine::start(
        saved,
        start,
        &mut surroundings.driver(ctx.lock(), Some(ctx)),
    )
    .and_then(|engine| Ok((engine, start_threads(&mut surroundings)?)));
    match started {
        Ok((engine, alarm)) => Ok(Host {
            engine,
            surroundings,
            alarm,
            ledger_watch: Default::default(),
            command_clock: Default::default(),
            is_cluster: ctx.is_cluster(),
            has_incr: ctx.has_command(b"INCR", 2) && ctx.has_command(b"INCRBY", 3),
            refusals: Default::default(),
            scratch: Vec::new(),
        }),
        Err(message) => {
            surroundings.ledger.close();
            Err(message)
        }
    }
}

fn start_threads(Surroundings { ledger, config, .. }: &mut Surroundings) -> Result<Alarm, String> {
    if let Some(address) = &config.address {
        let writer = format!("{} pid {}", settings::hostname(), std::process::id());
        ledger.connect(
            address.clone(),
            config.ledger_table.clone(),
            writer,
            SIGNALS,
        )?;
    }
    Alarm::start(wake).map_err(|error| format!("cannot start a thread: {error}"))
}

pub fn stop(lock: Lock) {
    let Ok(Some(mut host)) = HOST.replace(lock, None).map_err(log_unavailable) else {
        return;
    };
    let (engine, mut driver) = host.in_callback(lock);
    engine.stop(&mut driver);
    if !(host.alarm.stop() & host.surroundings.ledger.close()) {
        ffi::warn("a thread of the module had failed");
    }
}

/// CONFIG SET has changed some settings, and puts them back if this refuses.
pub fn apply_settings(ctx: Ctx) -> Result<(), String> {
    let apply = |host: &mut Host| {
        let (config, surroundings) = (Config::read(ctx.lock())?, &mut host.surroundings);
        match (&surroundings.config.address, &config.address) {
            (Some(old), Some(new)) if old != new => {
                surroundings.ledger.database().change_address(new.clone())
            }
            (Some(_), Some(_)) | (None, None) => {}
            _ => {
                return Err("the shared ledger is switched on or off only at load: change redis.conf, and restart".into());
            }
        }
        served::apply(ctx, &config.engine.served);
        let settings = config.engine.clone();
        surroundings.config = config;
        let (engine, mut driver) = host.in_context(ctx);
        engine.configure(settings, &mut driver);
        Ok(())
    };
    // During the load there is nothing to apply them to yet.
    HOST.with(ctx.lock(), apply).unwrap_or(Ok(()))
}
