//! Passes the server's events on to the engine, and does the engine's work at the end of a turn.

use std::mem::take;
use std::time::{Duration, Instant};

use super::{hand_over, stop};
use crate::engine::{LoadSource, ServerEvent};
use crate::ffi::{Arg, Ctx, Events, InfoSection, ServerHook};
use crate::host::driver::Generators;
use crate::host::inspect::info;
use crate::host::state::{HOST, Host, with_host};
use crate::host::wake::{self, wake};
use crate::host::{counters, settings};

/// How soon the engine's work is tried again after a panic.
const PANIC_PAUSE: Duration = Duration::from_millis(500);

pub struct Handler;

impl Events for Handler {
    #[inline(always)]
    fn on_event(ctx: Ctx, event: ServerHook) {
        // If the load of the module has failed and was undone, the server may still send BeforeSleep and AfterSleep. So
        // these two do not use `with_host`, which would log the closed host in every turn.
        match event {
            ServerHook::BeforeSleep => {
                if HOST.with(ctx.lock(), end_turn_if_idle) == Ok(TurnEnd::HasWork) {
                    end_turn_with_work(ctx);
                }
            }
            ServerHook::AfterSleep => _ = HOST.with(ctx.lock(), begin_turn),
            _ => pass_on(ctx, event),
        }
    }

    fn report(section: InfoSection) {
        with_host(section.1, |host| info::write(host, section));
    }
}

#[inline(never)]
fn pass_on(ctx: Ctx, event: ServerHook) {
    let event = match event {
        ServerHook::RoleChanged { is_replica } => {
            if is_replica {
                ServerEvent::Demoted
            } else {
                ServerEvent::Promoted(hand_over::take_request(ctx.lock()))
            }
        }
        ServerHook::ReplicaOnline => ServerEvent::ReplicaOnline,
        ServerHook::LoadFromDiskBegan => ServerEvent::LoadBegan(LoadSource::Disk),
        ServerHook::LoadFromPrimaryBegan => ServerEvent::LoadBegan(LoadSource::Primary),
        ServerHook::LoadEnded => ServerEvent::LoadEnded,
        ServerHook::LoadFailed => ServerEvent::LoadFailed,
        ServerHook::ConfigChanged => return on_config_changed(ctx),
        ServerHook::KeysFlushed => ServerEvent::KeysFlushed,
        ServerHook::DatabasesSwapped => ServerEvent::KeysMoved,
        ServerHook::KeyArrived(key) => return on_key_arrived(ctx, key),
        ServerHook::Shutdown => return stop::shut_down(ctx),
        ServerHook::BeforeSleep | ServerHook::AfterSleep => return,
    };
    with_host(ctx.lock(), |host| {
        let (engine, mut driver) = host.in_context(ctx);
        engine.handle(event, &mut driver);
        counters::follow_engine(host, ctx);
    });
}

fn on_config_changed(ctx: Ctx) {
    with_host(ctx.lock(), |host| {
        if let Some(directory) = &host.first_directory {
            settings::keep_paths(directory, ctx.lock());
        }
    });
}

/// RESTORE, RENAME, MOVE or COPY has put a value into `key`. The server reports this for keys of every type.
fn on_key_arrived(ctx: Ctx, key: Arg) {
    if ctx.open(key).holds::<Generators>() {
        with_host(ctx.lock(), |host| {
            let (engine, mut driver, name) = host.at_key(ctx, key);
            engine.with_arrivals(&mut driver, |arrivals| arrivals.key(&name));
        });
    }
}

#[inline(always)]
fn begin_turn(host: &mut Host) {
    host.state.is_turn_over = false;
    host.command_clock = Default::default();
    host.permissions.begin_turn();
    counters::forget_allowed();
}

#[derive(PartialEq, Eq)]
enum TurnEnd {
    Ended,
    HasWork,
}

/// Most turns have no work for idgen, and end here at almost no cost.
#[inline(always)]
fn end_turn_if_idle(host: &mut Host) -> TurnEnd {
    let is_woken = wake::take_request();
    if take(&mut host.state.has_work) || is_woken {
        return TurnEnd::HasWork;
    }
    host.engine.begin_next_turn();
    host.state.is_turn_over = true;
    TurnEnd::Ended
}

#[inline(never)]
fn end_turn_with_work(ctx: Ctx) {
    let worked = with_host(ctx.lock(), |host| {
        counters::report_written_keys(host, ctx);
        let (engine, mut driver) = host.in_context(ctx);
        let due = engine.work(&mut driver);
        due.map(|due| host.state.started + due)
    });
    // The rest borrows the host anew, so that it runs even if the work has panicked. Otherwise a blocked client would
    // never time out.
    let next_work = worked.unwrap_or_else(|| Some(Instant::now() + PANIC_PAUSE));
    let must_abort = with_host(ctx.lock(), |host| {
        let (engine, mut driver) = host.in_context(ctx);
        let next_timeout = engine.time_out(&mut driver);
        let next_check = host.ledger_watch.watch(
            &host.state.file,
            host.state.database.as_ref(),
            host.engine.settings(),
        );
        let times = [
            next_work,
            next_timeout.map(|it| host.state.started + it),
            next_check,
        ];
        match times.into_iter().flatten().min() {
            Some(time) if time <= Instant::now() => wake(),
            Some(time) => host.alarm.ring_by(time),
            None => {}
        }
        counters::follow_engine(host, ctx);
        hand_over::update_filter(ctx, &host.engine);
        host.engine.begin_next_turn();
        host.state.is_turn_over = true;
        take(&mut host.state.must_abort_failover)
    });
    // FAILOVER ABORT changes the server's role, and the handler of that event needs the host. So it has to run after
    // the host has been given back.
    if must_abort == Some(true) {
        ctx.abort_failover();
    }
}
