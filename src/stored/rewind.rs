//! What a record keeps of its generator's last IDGEN.REWIND.
//!
//! A merge always takes the higher number, so a REWIND cannot just lower the record. It drops the generator's
//! incarnation, as DROP does, and starts a lower generator with the same definition. The tombstone then keeps older
//! records from bringing the higher number back.

use super::incarnation::Incarnation;
use super::state::Position;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Rewind {
    /// The incarnation that the REWIND has started. When that incarnation is dropped, this `Rewind` is removed too.
    pub incarnation: Incarnation,
    /// A hash of the arguments of FROM and TO. It identifies the same command if a client sends it again.
    pub ids_hash: u64,
    /// The position of the ID that was given as FROM.
    pub from: Position,
}
