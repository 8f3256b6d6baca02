//! What a record keeps of its generator's last IDGEN.REWIND.
//!
//! A merge always takes the higher number, so a REWIND cannot just lower the record. It drops the generator's
//! incarnation, as DROP does, and starts a lower generator with the same definition. The tombstone then keeps older
//! records from bringing the higher number back.

use super::incarnation::Incarnation;
use super::state::Position;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Rewind {
    /// The incarnation that the REWIND has started. This note goes when that incarnation is dropped.
    pub incarnation: Incarnation,
    /// A hash of the IDs after FROM and TO, by which the same command is recognised if a client sends it again.
    pub ids_hash: u64,
    /// Where the generator stood with the ID after FROM.
    pub from: Position,
}
