//! The server's events, and the work that is done before its loop sleeps.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::Instant;

use super::persistence::Generators;
use super::{HOST, Host, lifecycle, replication_info, report, served, with_host};
use crate::engine::{ServerEvent, Source};
use crate::ffi::{self, Arg, Ctx, Event, Events, InfoSection, KeyEvent};
use crate::stored::name::Name;

/// The databases in which a restored string is looked for, where the server has no event for it.
const MAX_RESTORE_DATABASES: u32 = 256;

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
            _ => pass_on(ctx, event),
        }
    }

    fn report(section: InfoSection) {
        with_host(section.1, |host| report::report(host, section));
    }
}

#[inline(never)]
pub fn pass_on(ctx: Ctx, event: Event) {
    let event = match event {
        Event::RoleChanged { is_replica } => {
            served::note_role(ctx.lock(), is_replica);
            ServerEvent::RoleChanged { is_replica }
        }
        Event::ReplicaOnline => ServerEvent::ReplicaOnline,
        Event::LinkToPrimaryUp if replication_info::is_link_whole(ctx.lock()) => {
            ServerEvent::LinkIsWhole
        }
        Event::LoadBegan { is_from_primary } => ServerEvent::LoadBegan(match is_from_primary {
            true => Source::Primary,
            false => Source::Disk,
        }),
        Event::LoadEnded { is_complete } => ServerEvent::LoadEnded { is_complete },
        Event::Flushed => ServerEvent::Flushed,
        Event::Swapped(dbs) => ServerEvent::Swapped(dbs),
        Event::Key(event, key) => return on_key(ctx, event, key),
        _ => return,
    };
    with_host(ctx.lock(), |host| {
        let (engine, mut driver) = host.in_context(ctx);
        engine.handle(event, &mut driver);
    });
}

/// It may be any key, so most are no concern of ours.
fn on_key(ctx: Ctx, event: KeyEvent, key: Arg) {
    let arrival = match event {
        KeyEvent::Set => None,
        _ if ctx.open(key).holds::<Generators>() => Some(ServerEvent::KeyArrived as fn(_) -> _),
        KeyEvent::Restored => Some(ServerEvent::StringArrived as fn(_) -> _),
        KeyEvent::Moved => return,
    };
    with_host(ctx.lock(), |host| match arrival {
        None => served::cover_after_set(host, ctx, key),
        Some(arrival) => {
            let (engine, mut driver, name) = host.at_key(ctx, key);
            engine.handle(arrival(name), &mut driver);
        }
    });
}

/// The filter does not see which database a RESTORE goes to.
#[inline(never)]
fn adopt_restored(host: &mut Host, ctx: Ctx) {
    let (engine, mut driver) = host.in_context(ctx);
    for key in served::end_turn(ctx) {
        for db in (0..MAX_RESTORE_DATABASES).take_while(|&db| ctx.select(db)) {
            engine.handle(ServerEvent::StringArrived(Name::new(db, &key)), &mut driver);
        }
    }
}

#[inline(always)]
fn begin_turn(host: &mut Host) {
    (host.surroundings.turn.is_over, host.command_clock) = (false, Default::default());
}

#[inline(always)]
fn end_turn(host: &mut Host, ctx: Ctx) {
    let has_work = std::mem::take(&mut host.surroundings.turn.has_work)
        | (IS_WOKEN.load(SeqCst) && IS_WOKEN.swap(false, SeqCst));
    if has_work {
        adopt_restored(host, ctx);
    }
    let (engine, mut driver) = host.in_context(ctx);
    let due = engine.end_turn(has_work, &mut driver);
    let surroundings = &mut host.surroundings;
    if has_work {
        let check_again = (host.ledger_watch).watch(&surroundings.ledger, &surroundings.config);
        let times = [due.map(|due| surroundings.started + due), check_again];
        match times.into_iter().flatten().min() {
            Some(time) if time <= Instant::now() => wake(),
            Some(time) => host.alarm.ring_by(time),
            None => {}
        }
    }
    surroundings.turn.is_over = true;
}
