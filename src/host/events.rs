//! The server's events, and the work that is done before its loop sleeps.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::{Duration, Instant};

use super::lifecycle::{self, LONG_PATIENCE};
use super::{HOST, Host, effects, keys, ledger_watch, replication, report, slowlog, with_host};
use crate::engine::arrivals::Source;
use crate::engine::effect::KeyState;
use crate::ffi::{self, Ctx, Event, Events, InfoSection};

/// The answers of the shared ledger that one turn takes.
const ANSWERS_PER_TURN: usize = 250;
/// How often answers are tried again while writes are paused.
const PAUSE_POLL: Duration = Duration::from_millis(10);

static IS_WOKEN: AtomicBool = AtomicBool::new(false);

/// Asks for a turn. Any thread may call this.
pub fn wake() {
    IS_WOKEN.store(true, SeqCst);
    ffi::wake();
}

pub struct Handler;

impl Events for Handler {
    #[inline(always)]
    fn on_event(ctx: Ctx, event: Event) {
        match event {
            Event::Shutdown => lifecycle::stop(ctx.lock()),
            // A server whose load of the module was undone may still send these, and would fill its log.
            Event::BeforeSleep | Event::AfterSleep => {
                let (Ok(()) | Err(_)) = HOST.with(ctx.lock(), |host| match event {
                    Event::BeforeSleep => end_turn(host, ctx),
                    _ => begin_turn(host),
                });
            }
            _ => _ = with_host(ctx.lock(), |host| handle(host, ctx, event)),
        }
    }

    fn report(section: InfoSection) {
        with_host(section.1, |host| report::report(host, section));
    }
}

#[inline(never)]
fn handle(host: &mut Host, ctx: Ctx, event: Event) {
    let now = host.now();
    match event {
        Event::RoleChanged { is_replica } => host.engine.change_role(is_replica, now),
        Event::ReplicaOnline => {
            host.engine.replica_attached();
            replication::warn_if_uncovered(host, ctx.lock());
        }
        Event::LinkToPrimaryUp => replication::check_link(host, ctx.lock()),
        Event::LoadBegan { is_from_primary } => {
            host.engine.arrivals.begin_load(match is_from_primary {
                true => Source::Primary,
                false => Source::Disk,
            })
        }
        Event::LoadEnded { is_complete } => end_load(host, ctx, is_complete),
        Event::Flushed => host.engine.core.table.begin_round(),
        Event::Swapped(dbs) => {
            host.engine.core.table.begin_round();
            host.engine.arrivals.note_swapped(dbs);
        }
        // Any key may have arrived, so most are no concern of ours.
        Event::KeyArrived(key) if !keys::bind(host, ctx, key) => return,
        Event::SettingsChanged => lifecycle::apply_settings(host, ctx),
        _ => {}
    }
    effects::after_arrival(host, ctx.lock());
}

/// A replica acknowledges a full sync after this, so it waits for the ledger: once for all keys.
fn end_load(host: &mut Host, ctx: Ctx, is_complete: bool) {
    let engine = &mut host.engine;
    for name in engine.arrivals.end_load(&mut engine.core, is_complete) {
        keys::delete_if_own(host, ctx, &name);
    }
    host.engine.core.table.begin_round();
    replication::sync(host, ctx.lock(), LONG_PATIENCE, None);
}

#[inline(always)]
fn begin_turn(host: &mut Host) {
    (host.turn.is_over, host.command_clock) = (false, Default::default());
}

#[inline(always)]
fn end_turn(host: &mut Host, ctx: Ctx) {
    host.engine.core.count_turn();
    if std::mem::take(&mut host.turn.has_work)
        | (IS_WOKEN.load(SeqCst) && IS_WOKEN.swap(false, SeqCst))
    {
        do_what_is_due(host, ctx);
    }
    (host.turn.is_over, host.turn.waited) = (true, Duration::ZERO);
}

#[inline(never)]
fn do_what_is_due(host: &mut Host, ctx: Ctx) {
    effects::sync_for_clients(host);
    slowlog::remove_url(ctx);
    let check_again = ledger_watch::watch(host);
    let (now, may_replicate) = (host.observe(ctx.lock()), !ctx.is_paused());
    let more_answers = take_answers(host, ctx, may_replicate);
    let due = host.engine.turn(now, may_replicate);
    effects::carry_out(host, Some(ctx));
    if let Some(database) = &host.ledger.database {
        database.hurry();
    }
    let times = [due.map(|due| host.started + due), check_again, more_answers];
    match times.into_iter().flatten().min() {
        Some(time) if time <= Instant::now() => wake(),
        Some(time) => host.alarm.ring_by(time),
        None => {}
    }
}

/// Gives the engine the shared ledger's answers, and says when to take more.
fn take_answers(host: &mut Host, ctx: Ctx, may_replicate: bool) -> Option<Instant> {
    let limit = if may_replicate { ANSWERS_PER_TURN } else { 0 };
    let (answers, has_more) = host.ledger.database.as_ref()?.take_answers(limit);
    for (name, outcome) in answers {
        let (db, key) = name.parts();
        let key = ffi::with_arg(key, |key| {
            if host.engine.core.is_replica() || !ctx.select(db) || !ctx.serves(key) {
                return KeyState::Foreign;
            }
            keys::bind_swapped(host, ctx, key);
            keys::state(host, ctx, key).unwrap_or(KeyState::Foreign)
        });
        let now = host.now();
        host.engine.claim_answered(&name, outcome, key, now);
        effects::carry_out(host, Some(ctx));
    }
    has_more.then(|| {
        Instant::now()
            + if may_replicate {
                Duration::ZERO
            } else {
                PAUSE_POLL
            }
    })
}
