//! The engine's [`Driver`] inside a real server. It opens keys, blocks clients, replicates, and owns the ledgers. It
//! decides nothing.
//!
//! This folder may call `settings`, `server`, `wake` and `style`. It never borrows the host, because the engine runs
//! while the host is lent out.

mod data_type;
mod key_walk;
pub mod ledger_watch;
pub mod strings;
pub mod waiting;

use std::collections::BTreeMap;
use std::ffi::CStr;
use std::thread;
use std::time::Instant;

pub use data_type::Generators;

use super::server::{clock, memory, replication_info};
use super::settings;
use super::wake::wake;
use crate::engine::key::{KeyChange, KeyEvent, KeyPage, KeySummary, KeyValue};
use crate::engine::ports::driver::{Audience, Driver, Now, Replication};
use crate::engine::ports::store::{File, Table};
use crate::engine::{Answer, CallId};
use crate::ffi::{self, Arg, Blocked, Ctx, Lock, ServerInfo, Ttl, Value};
use crate::id::error::Result;
use crate::ledger::Signals;
use crate::ledger::database::Database;
use crate::ledger::file::FileLedger;
use crate::stored::name::Name;
use crate::stored::persistent_state::ListedKeys;
use key_walk::KeyWalk;
use waiting::{BlockedAnswer, Delivery, Wait};

pub const SYNC_COMMAND: &CStr = c"idgen.sync";
pub const SIGNALS: Signals = Signals {
    wake,
    warn: ffi::warn,
};

/// The key of an IDGEN.SYNC that is about the whole server. Valkey 9.1 can fail a slot migration if it meets a command
/// with no key.
const NO_KEY: &[u8] = b"{idgen}";

struct BlockedCall {
    client: Blocked<BlockedAnswer>,
    delivery: Delivery,
    since: Instant,
}

/// The part of the driver that lasts from one callback of the server to the next.
pub struct DriverState {
    pub file: FileLedger,
    pub database: Option<Database>,
    pub started: Instant,
    /// Whether the engine has asked to work at the end of the present turn.
    pub has_work: bool,
    /// Whether the present turn's work is done. The server can still run some commands before it sleeps. If one of
    /// those commands asks for work, the loop has to be woken for another turn.
    pub is_turn_over: bool,
    pub must_abort_failover: bool,
    /// Set when the driver has created a protected counter's key again, because the key was missing.
    pub has_remade_key: bool,
    key_walk: KeyWalk,
    blocked: BTreeMap<CallId, BlockedCall>,
    random: fastrand::Rng,
}

impl DriverState {
    pub fn new(file: FileLedger, seed: u64) -> Self {
        Self {
            file,
            database: None,
            started: Instant::now(),
            has_work: false,
            is_turn_over: false,
            must_abort_failover: false,
            has_remade_key: false,
            key_walk: KeyWalk::at_start(),
            blocked: BTreeMap::new(),
            random: fastrand::Rng::with_seed(seed),
        }
    }

    /// Starts the SQL ledger's thread, unless that is running already.
    pub fn start_database(&mut self) -> std::result::Result<&Database, String> {
        let database = match self.database.take() {
            Some(database) => database,
            None => Database::start(
                format!("{} pid {}", settings::hostname(), std::process::id()),
                SIGNALS,
            )?,
        };
        Ok(self.database.insert(database))
    }

    /// Ends the threads of both ledgers. Fails if one of them had panicked.
    pub fn end_threads(self) -> thread::Result<()> {
        let database = self.database.map_or(Ok(()), Database::stop);
        let file = self.file.close();
        database.and(file)
    }

    #[inline(always)]
    pub fn driver<'call>(
        &mut self,
        lock: Lock<'call>,
        ctx: Option<Ctx<'call>>,
    ) -> ServerDriver<'_, 'call> {
        ServerDriver {
            state: self,
            lock,
            ctx,
            key: None,
            wait: Wait::Inline,
        }
    }
}

/// The driver for one callback of the server.
pub struct ServerDriver<'host, 'call> {
    state: &'host mut DriverState,
    lock: Lock<'call>,
    /// `None` in the data type's callbacks, which get no context and need none.
    ctx: Option<Ctx<'call>>,
    /// The present command's key. In a cluster, the server has checked already that it may run a command on this key.
    pub(super) key: Option<Arg<'call>>,
    /// How the present command waits, if it has to.
    pub(super) wait: Wait,
}

impl ServerDriver<'_, '_> {
    /// Runs `work` with the generator's database selected. Returns `None` if there is no context, or no such database.
    fn at_key<R>(&self, name: &Name, work: impl FnOnce(Ctx, Arg) -> R) -> Option<R> {
        let ctx = self.ctx?;
        let (db, key) = name.parts();
        let own_db = ctx.db();
        let result = ctx
            .select(db)
            .then(|| ffi::with_arg(key, |key| work(ctx, key)));
        ctx.select(own_db);
        result
    }

    fn is_own_key(&self, name: &Name) -> bool {
        self.key.is_some_and(|own| own.bytes() == name.parts().1)
    }

    /// While a command runs, a cluster node takes every key that a module opens to be in that command's slot. Another
    /// key would be looked up, or even created, in the wrong slot.
    fn can_open(&self, ctx: Ctx, name: &Name) -> bool {
        let is_in_command = || self.key.is_some() || ctx.is_atomic();
        self.is_own_key(name) || !(is_in_command() && ctx.is_cluster())
    }
}

impl Driver for ServerDriver<'_, '_> {
    fn now(&self) -> Now {
        Now {
            wall_ms: clock::wall_ms(),
            steady: self.state.started.elapsed(),
        }
    }

    fn random(&mut self) -> u64 {
        self.state.random.u64(..)
    }

    fn warn(&mut self, message: &str) {
        ffi::warn(message);
    }

    fn notice(&mut self, message: &str) {
        ffi::notice(message);
    }

    fn ask_for_turn(&mut self) {
        self.state.has_work = true;
        if self.state.is_turn_over {
            ffi::wake();
        }
    }

    fn file(&mut self) -> &mut dyn File {
        &mut self.state.file
    }

    fn table(&mut self) -> Option<&mut dyn Table> {
        self.state.database.as_mut().map(Database::table)
    }

    fn block(&mut self, call: CallId) -> bool {
        let Wait::Blocked(delivery) = self.wait else {
            return false;
        };
        let Some(client) = self.ctx.and_then(Ctx::block) else {
            return false;
        };
        let since = Instant::now();
        self.state.blocked.insert(
            call,
            BlockedCall {
                client,
                delivery,
                since,
            },
        );
        true
    }

    fn unblock(&mut self, call: CallId, answer: Result<Answer>) {
        if let Some(BlockedCall {
            client,
            delivery,
            since,
        }) = self.state.blocked.remove(&call)
        {
            ffi::note_latency(self.lock, c"idgen-held-reply", since.elapsed());
            client.unblock(BlockedAnswer { answer, delivery });
        }
    }

    fn may_reply_at_once(&self) -> bool {
        // A reply normally leaves after the work at the end of the turn. I/O threads can send it earlier.
        self.state.is_turn_over
            || ServerInfo::read(self.lock, c"server").field("io_threads_active") != Some("0")
    }

    fn key(&mut self, name: &Name) -> KeyValue {
        let is_own = self.is_own_key(name);
        let look = |ctx: Ctx, key: Arg| {
            if !self.can_open(ctx, name) {
                return KeyValue::Elsewhere;
            }
            let value = ctx.open(key).value::<Generators>();
            match value {
                Value::Ours(value) => KeyValue::Generator(value),
                Value::String(integer) => KeyValue::String(integer),
                Value::Other => KeyValue::OtherType,
                Value::Missing if is_own || ctx.owns_slot_of(key) => KeyValue::Missing,
                Value::Missing => KeyValue::Elsewhere,
            }
        };
        self.at_key(name, look).unwrap_or(KeyValue::Elsewhere)
    }

    fn is_key_gone(&mut self, name: &Name) -> bool {
        let is_gone =
            |ctx: Ctx, key: Arg| !ctx.open_untouched(key).exists() && ctx.owns_slot_of(key);
        self.at_key(name, is_gone) == Some(true)
    }

    fn key_summary(&mut self, name: &Name) -> KeySummary {
        let look = |ctx: Ctx, key: Arg| {
            self.can_open(ctx, name)
                .then(|| key_walk::key_summary(ctx, key))
        };
        self.at_key(name, look)
            .flatten()
            .unwrap_or(KeySummary::Other)
    }

    fn restart_key_walk(&mut self) {
        self.state.key_walk = KeyWalk::at_start();
    }

    fn walk_keys(&mut self, listed: &ListedKeys) -> KeyPage {
        let ctx = self.ctx.expect("a turn has a context");
        self.state.key_walk.next_page(ctx, listed)
    }

    fn memory_limit(&self) -> Option<usize> {
        memory::limit(self.lock)
    }

    fn evicts_keys(&self) -> bool {
        memory::evicts_keys(self.lock)
    }

    fn change_key(&mut self, name: &Name, change: KeyChange) {
        let change = |ctx: Ctx, key: Arg| match change {
            KeyChange::Refresh(value) => ctx.open(key).replace_value::<Generators>(&value),
            KeyChange::Set { value, keeps_ttl } => {
                let ttl = if keeps_ttl { Ttl::Keep } else { Ttl::Remove };
                ctx.open(key).set_value::<Generators>(value, ttl)
            }
            KeyChange::Delete => ctx.open(key).delete(),
        };
        assert_eq!(self.at_key(name, change), Some(true), "a key is changed");
    }

    fn raise_string(&mut self, name: &Name, to: i64) {
        let raise = |ctx: Ctx, key: Arg| {
            let has_existed = ctx.open(key).exists();
            (has_existed, strings::write_number(ctx, key, to))
        };
        let (has_existed, is_raised) = self.at_key(name, raise).unwrap_or_default();
        assert!(is_raised, "a string is raised");
        self.state.has_remade_key |= !has_existed;
    }

    fn lower_string(&mut self, name: &Name, to: i64) {
        let is_lowered = self.at_key(name, |ctx, key| strings::write_number(ctx, key, to));
        assert_eq!(is_lowered, Some(true), "a string is lowered");
    }

    fn notify(&mut self, name: &Name, event: KeyEvent) {
        self.at_key(name, |ctx, key| ctx.notify(event_name(event), key));
    }

    fn is_paused(&self) -> bool {
        self.ctx.is_none_or(Ctx::is_paused)
    }

    fn replicate(&mut self, name: Option<&Name>, message: &[u8], audience: Audience) {
        let send = |ctx: Ctx, key: Arg| {
            ffi::with_arg(message, |message| match audience {
                Audience::Replicas => ctx.replicate_without_aof(SYNC_COMMAND, &[key, message]),
                Audience::ReplicasAndAof => ctx.replicate(SYNC_COMMAND, &[key, message]),
            })
        };
        // `None` means that this server no longer has the generator's database. Such a generator can issue nothing
        // here, so its message is left out.
        let is_sent = self.at_key(name.unwrap_or(&Name::new(0, NO_KEY)), send);
        assert_ne!(is_sent, Some(false), "a message is replicated");
    }

    fn replication(&self) -> Replication {
        replication_info::replication(self.lock)
    }

    fn full_syncs(&self) -> u64 {
        ServerInfo::read(self.lock, c"stats").number("sync_full")
    }

    fn abort_failover(&mut self) {
        self.state.must_abort_failover = true;
    }
}

fn event_name(event: KeyEvent) -> &'static CStr {
    match event {
        KeyEvent::Create => c"idgen.create",
        KeyEvent::Advance => c"idgen.advance",
        KeyEvent::Alter => c"idgen.alter",
        KeyEvent::Repair => c"idgen.repair",
        KeyEvent::Rewind => c"idgen.rewind",
        KeyEvent::Drop => c"idgen.drop",
    }
}
