//! Runs the engine inside a real server. The server's callbacks become inputs of the engine, and `driver` does what the
//! engine asks for. Whether an ID may leave is decided in `engine`, and never here.
//!
//! This code runs under the server's global lock. The ledgers' threads and the alarm's thread only call `wake`. The
//! work that they have asked for is then done at the end of the *turn*, which is one pass of the server's event loop.
//!
//! This folder may call `ledger`, `engine`, `stored`, `id` and `ffi`. Each part may call only the parts below it:
//!
//! | Part | Job |
//! | --- | --- |
//! | `callbacks` | what the server calls besides commands: start, stop, events, CONFIG SET, saving and loading |
//! | `inspect` | `INFO idgen` and IDGEN.DOCTOR |
//! | `counters` | the server's own commands, such as INCR, on listed keys |
//! | `calls` | a command's way into the engine, and its reply |
//! | `state.rs` | [`Host`], which owns the engine and the state of the parts below |
//! | `driver` | what the engine asks for: keys, blocked clients, replication and the ledgers |
//! | `settings` | reading and checking the settings |
//! | `server` | questions to the server: its clock, memory, replicas, commands and ACL rules |
//! | `wake`, `style.rs` | asking for a turn; the form of a reply |
//!
//! Two types are declared in a low part and get their callbacks in `callbacks`, because `ffi` finds a callback by its
//! type: `driver::Generators` and `settings::Config`.

mod callbacks;
pub mod calls;
pub mod counters;
mod driver;
mod inspect;
mod server;
mod settings;
mod state;
mod style;
mod wake;

pub use callbacks::{start, stop};
pub use driver::SYNC_COMMAND;
pub use driver::waiting::{Delivery, Wait, wait_mode};
pub use inspect::doctor;
pub use server::clock::wall_ms;
pub use server::permissions::Effect;
pub use settings::Config;
pub use state::Host;
pub use style::{ReplyShape, Style};
