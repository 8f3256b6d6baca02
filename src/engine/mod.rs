//! Decides when an ID may leave the server. The engine has no Redis, clock, I/O, globals or `unsafe` of its own, so a
//! simulation can run the same code as a real server.
//!
//! An ID comes only from a range that this process has reserved in its ledger (`issue`). A server that cannot show that
//! its ledger knows every ID is in doubt, and reserves no range (`authority`). [`Engine`] only passes each input on to
//! the parts, which own their state.
//!
//! In these comments, *the file* is the server's ledger file, and *the table* is the SQL ledger's table. A *name* is a
//! generator's key together with its database number. A *turn* is one pass of the server's event loop.
//!
//! Each part may call only the parts below it in this table:
//!
//! | Part | Job |
//! | --- | --- |
//! | `inputs` | the methods of [`Engine`] |
//! | `inspect` | what reading commands and INFO can see |
//! | `background` | work that goes on across turns of the event loop |
//! | `issue` | one call, from its request to its reply |
//! | `dataset.rs` | the catalog and the counters as one value |
//! | `counters` | listed keys and protected counters |
//! | `catalog` | what is known about each generator |
//! | `context.rs` | what every part has at hand during one input |
//! | `authority` | whether this server may issue |
//! | `ports` | what the engine needs from the outside world |
//! | `model`, `log_limit.rs` | plain values and rules |

mod authority;
mod background;
mod catalog;
mod context;
mod counters;
mod dataset;
mod inputs;
mod inspect;
mod issue;
mod log_limit;
mod model;
pub mod ports;
#[cfg(test)]
pub mod testing;

pub use authority::{Access, FailoverRequest, Prediction};
pub use background::replicas::Failover;
#[cfg(test)]
pub use background::wait_budget;
pub use catalog::arrivals::{Arrivals, RestoreReport, SentBy};
pub use catalog::hashed_tombstones::HashedTombstones;
pub use catalog::names::Names;
pub use catalog::records::LoadSource;
pub use counters::{
    CommandScope, Counters, DecisionRound, KeyContent, MAX_REMEMBERED, Write, WriteKind, glob,
    spelling,
};
pub use inputs::{Engine, Saved, ServerEvent, StartRole};
pub use inspect::report::Report;
pub use inspect::views::{Interest, Trouble};
pub use log_limit::LogLimit;
pub use model::call::{Answer, Call, CallId, WaitMode};
pub use model::definition_hash::DefinitionHash;
pub use model::generator::{Form, Issued, MAX_LEAD_MS, Node, Request};
pub use model::key;
pub use model::operation::{AdvanceTo, Operation, TuningChange, Wanted, not_an_integer};
pub use model::settings::Settings;
