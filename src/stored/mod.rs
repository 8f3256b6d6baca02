//! What idgen stores. This folder owns the durable data of generators and ledgers, the rules by which two copies of
//! that data merge, and its bytes in each stored format.
//!
//! The code here calls only `id`. It does not use Redis, the clock, I/O or `unsafe`.
//!
//! | Files | Job |
//! | --- | --- |
//! | `name`, `record`, `state` | a key with its database; all that is stored for it; one generator in that record |
//! | `counts`, `incarnation`, `remembered`, `rewind` | the smaller parts of a record |
//! | `receiving`, `hashed_tombstone` | how far an arriving record is trusted; what stays after a DROP |
//! | `identity`, `site`, `node_users`, `persistent_state` | the facts that decide whether a server is in doubt |
//! | `message`, `recovery` | what a server sends to its replicas, and to `idgen-cli recover` |
//! | `encoding`, `packed`, `format1` to `format5` | the bytes of a record |
//! | `legacy` | other data of versions before 2.0 |
//!
//! A type that derives `Serialize` or `Deserialize` is *frozen*. The encoding has no field names, so the order and the
//! types of the fields and variants are the format. To change them takes a new format number, and a reader for the old
//! format. `freeze` converts a type that the engine uses into its frozen type, and `thaw` converts back.

pub mod counts;
mod encoding;
mod format1;
mod format2;
mod format3;
mod format4;
mod format5;
pub mod hashed_tombstone;
pub mod identity;
pub mod incarnation;
pub mod legacy;
pub mod message;
pub mod name;
pub mod node_users;
pub mod packed;
pub mod persistent_state;
mod receiving;
pub mod record;
pub mod recovery;
pub mod remembered;
pub mod rewind;
pub mod site;
pub mod state;

pub use encoding::Stored;
pub use format5::Summary;
