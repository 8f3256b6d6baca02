//! The engine's [`Driver`] inside a server.

use std::ffi::CStr;
use std::time::{Duration, Instant};

use super::persistence::Generators;
use super::replies::{Delivery, HeldAnswer};
use super::{BARRIER_COMMAND, MERGE_COMMAND, Surroundings, clock, replication_info, served};
use crate::engine::driver::{
    Claim, ClaimOutcome, Driver, Event, Key, KeyChange, News, Now, Patience, Progress, Replicated,
    Ticket,
};
use crate::engine::{Answer, CallId, Mark, Replication, Resyncs};
use crate::ffi::{self, Arg, Ctx, Lock, ServerInfo, Value};
use crate::id::error::Result;
use crate::stored::name::Name;
use crate::stored::stop_note::Pages;

/// How long a load or a shutdown waits for one commit.
const LONG_PATIENCE: Duration = Duration::from_secs(30);

pub struct ServerDriver<'host, 'call> {
    pub(super) surroundings: &'host mut Surroundings,
    pub(super) lock: Lock<'call>,
    /// The data type's callbacks have none, and need none.
    pub(super) ctx: Option<Ctx<'call>>,
    /// The present command's key, which the server has already found to be its own.
    pub(super) key: Option<Arg<'call>>,
    /// How a reply that is held will look.
    pub(super) delivery: Delivery,
}

impl ServerDriver<'_, '_> {
    /// `None` if there is no context, or no such database.
    fn at_key<R>(&self, name: &Name, work: impl FnOnce(Ctx, Arg) -> R) -> Option<R> {
        let (ctx, (db, key)) = (self.ctx?, name.parts());
        let own_db = ctx.db();
        let result = ctx
            .select(db)
            .then(|| ffi::with_arg(key, |key| work(ctx, key)));
        ctx.select(own_db);
        result
    }
}

impl Driver for ServerDriver<'_, '_> {
    fn now(&self) -> Now {
        Now {
            wall_ms: clock::wall_ms(),
            steady: self.surroundings.started.elapsed(),
        }
    }

    fn warn(&mut self, message: &str) {
        ffi::warn(message);
    }

    fn notice(&mut self, message: &str) {
        ffi::notice(message);
    }

    fn ask_for_turn(&mut self) {
        self.surroundings.turn.has_work = true;
        if self.surroundings.turn.is_over {
            ffi::wake();
        }
    }

    fn hold(&mut self, call: CallId) -> bool {
        let client = self.ctx.and_then(Ctx::block);
        (client.map(|client| {
            self.surroundings
                .blocked
                .insert(call, (client, self.delivery))
        }))
        .is_some()
    }

    fn release(&mut self, call: CallId, answer: Result<Answer>) {
        if let Some((client, delivery)) = self.surroundings.blocked.remove(&call) {
            client.release(HeldAnswer { answer, delivery });
        }
    }

    fn may_reply_at_once(&self) -> bool {
        self.surroundings.turn.is_over
            || ServerInfo::read(self.lock, c"server").field("io_threads_active") != Some("0")
    }

    fn key(&mut self, name: &Name) -> Key {
        let is_own = self.key.is_some_and(|own| own.bytes() == name.parts().1);
        let look = |ctx: Ctx, key: Arg| {
            let value = ctx.open(key).value::<Generators>();
            match value {
                Value::Ours(value) => Key::Generator(value),
                Value::String(integer) => Key::String(integer),
                Value::Other => Key::OtherType,
                Value::Missing if is_own || ctx.serves(key) => Key::Missing,
                Value::Missing => Key::Elsewhere,
            }
        };
        self.at_key(name, look).unwrap_or(Key::Elsewhere)
    }

    fn change_key(&mut self, name: &Name, change: KeyChange) -> bool {
        let change = |ctx: Ctx, key: Arg| match change {
            KeyChange::Rebind(value) => ctx.open(key).replace_value::<Generators>(&value),
            KeyChange::Set { value, keeps_ttl } => {
                ctx.open(key).set_value::<Generators>(value, keeps_ttl)
            }
            KeyChange::Delete => ctx.open(key).delete(),
        };
        self.at_key(name, change) == Some(true)
    }

    fn raise_string(&mut self, name: &Name, from: Option<i64>, to: i64) -> bool {
        let raise = |ctx: Ctx, key: Arg| served::raise_string(ctx, key, from, to);
        self.at_key(name, raise) == Some(true)
    }

    fn announce(&mut self, name: &Name, event: Event) {
        self.at_key(name, |ctx, key| ctx.notify(event_name(event), key));
    }

    fn is_paused(&self) -> bool {
        self.ctx.is_none_or(Ctx::is_paused)
    }

    fn replicate(&mut self, command: Replicated) -> bool {
        let send = |ctx: Ctx, command, key: Arg, value: &[u8]| {
            ffi::with_arg(value, |value| ctx.replicate(command, &[key, value]))
        };
        let is_sent = match command {
            Replicated::Merge(name, record) => {
                self.at_key(name, |ctx, key| send(ctx, MERGE_COMMAND, key, record))
            }
            Replicated::MergeOverString(name, record) => self.at_key(name, |ctx, key| {
                let expire =
                    |at_ms: i64| send(ctx, c"PEXPIREAT", key, at_ms.to_string().as_bytes());
                ctx.replicate(c"DEL", &[key])
                    && send(ctx, MERGE_COMMAND, key, record)
                    && ctx.open(key).expiry().is_none_or(expire)
            }),
            // It names a key, because Valkey 9.1 can fail a slot migration over a command that has none.
            Replicated::Barrier(argument) => self.ctx.map(|ctx| {
                ffi::with_arg(argument, |it| {
                    ctx.replicate_without_aof(BARRIER_COMMAND, &[it])
                })
            }),
            Replicated::Keyless(argument) => self
                .ctx
                .map(|ctx| ffi::with_arg(argument, |it| ctx.replicate(BARRIER_COMMAND, &[it]))),
            Replicated::Delete(name) => self.at_key(name, |ctx, key| ctx.replicate(c"DEL", &[key])),
        };
        is_sent == Some(true)
    }

    fn replication(&self) -> Replication {
        replication_info::replication(self.lock)
    }

    fn resyncs(&self) -> Resyncs {
        replication_info::resyncs(self.lock)
    }

    fn progress(&self) -> Progress {
        self.surroundings.ledger.progress()
    }

    fn write(&mut self, ticket: Ticket, name: &Name, record: Vec<u8>) {
        let timeout = self.surroundings.config.engine.timeout;
        (self.surroundings.ledger.file).write(ticket, name.clone(), record, timeout);
    }

    fn hurry_writes(&mut self) {
        self.surroundings.ledger.file.hurry();
    }

    fn sync(&mut self, patience: Patience) {
        let (patience, deadline) = match patience {
            Patience::AtMost(time) => (time, Some(Instant::now() + time)),
            Patience::WhileItWorks => (LONG_PATIENCE, None),
        };
        self.surroundings.ledger.file.flush(patience, deadline);
    }

    fn write_last(&mut self, notes: Pages) -> bool {
        (self.surroundings.ledger.file).write_last(notes, LONG_PATIENCE)
    }

    fn set_mark(&mut self, mark: Option<Mark>) {
        self.surroundings.ledger.file.set_mark(mark);
    }

    fn set_mark_now(&mut self, mark: Mark) -> std::result::Result<(), String> {
        self.surroundings.ledger.file.set_mark_now(mark)
    }

    fn claim(&mut self, claim: Claim) {
        self.surroundings.ledger.database().claim(claim);
    }

    fn hurry_claims(&mut self) {
        self.surroundings.ledger.database().hurry();
    }

    fn read_table(&mut self, walk: u64) {
        self.surroundings.ledger.database().read_table(walk);
    }

    fn give_up_lost_table(&mut self) {
        self.surroundings.ledger.database().give_up_lost_table();
    }

    fn take_news(&mut self, limit: usize, patience: Duration) -> (Vec<News>, bool) {
        self.surroundings
            .ledger
            .database()
            .take_news(limit, patience)
    }

    fn wait_for_answer(&mut self, name: &Name, patience: Duration) -> Option<ClaimOutcome> {
        (self.surroundings.ledger.database()).wait_for_answer(name, patience)
    }
}

fn event_name(event: Event) -> &'static CStr {
    match event {
        Event::Create => c"idgen.create",
        Event::Advance => c"idgen.advance",
        Event::Alter => c"idgen.alter",
        Event::Repair => c"idgen.repair",
        Event::Drop => c"idgen.drop",
    }
}
