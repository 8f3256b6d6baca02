//! Stored format 1, whose record is also the base of every later format.
//! Frozen: the order of these fields and variants is the stored format.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::incarnation::Incarnation;
use super::{record as live_record, state as live};
use crate::id::alphabet::Alphabet;
use crate::id::calendar::{DAY_MS, Span, Unit};
use crate::id::definition::{self as id, Definition, Layout};
use crate::id::template::Template;
use crate::id::zone::Zone;

/// `Defined` is how the format stores a definition. In format 1 that is the kind and the name of the time zone.
#[derive(Serialize, Deserialize)]
pub struct Record<Defined = (Kind, String)> {
    states: Vec<State<Defined>>,
    tombstones: Vec<u64>,
}

#[derive(Serialize, Deserialize)]
struct State<Defined> {
    definition: Defined,
    incarnations: Vec<u64>,
    high_water: Position,
    /// The start and the end in Unix milliseconds. `(0, 0)` means no span.
    span: (i64, i64),
    floor_ms: i64,
    revision: u32,
    reserve: Option<u32>,
    retain_days: u16,
    counts: Vec<(i32, u64)>,
}

#[derive(Serialize, Deserialize)]
pub struct Position {
    period: i64,
    count: u64,
}

#[derive(Serialize, Deserialize)]
pub enum Kind {
    Timestamp(Timestamp),
    Sequence {
        numbers: Numbers,
        format: Option<String>,
        reset: Option<Reset>,
    },
    Snowflake(Snowflake),
}

#[derive(Serialize, Deserialize)]
pub struct Timestamp {
    epoch_ms: i64,
    node_bits: u32,
}

#[derive(Serialize, Deserialize)]
pub struct Numbers {
    start: u64,
    increment: u64,
    max: u64,
}

#[derive(Serialize, Deserialize)]
pub struct Snowflake {
    epoch_ms: i64,
    tick_ms: u32,
    time_bits: u32,
    node_bits: u32,
    count_bits: u32,
}

#[derive(Serialize, Deserialize)]
pub enum Reset {
    Day,
    Month,
    Year,
}

/// Converts, in both directions, between a frozen struct and a live one with the same fields.
macro_rules! mirrors {
    ($frozen:ty, $live:ty: $($field:ident),+) => {
        impl From<$live> for $frozen {
            fn from(from: $live) -> Self {
                Self { $($field: from.$field.into()),+ }
            }
        }
        impl From<$frozen> for $live {
            fn from(from: $frozen) -> Self {
                Self { $($field: from.$field.into()),+ }
            }
        }
    };
}

mirrors!(Position, live::Position: period, count);
mirrors!(Timestamp, id::Timestamp: epoch_ms, node_bits);
mirrors!(Snowflake, id::Snowflake: epoch_ms, tick_ms, time_bits, node_bits, count_bits);

impl Numbers {
    pub fn freeze(sequence: &id::Sequence) -> Self {
        Self {
            start: sequence.start,
            increment: sequence.increment,
            max: sequence.max,
        }
    }

    pub fn thaw(self, reset: Option<Unit>) -> id::Kind {
        id::Kind::Sequence(id::Sequence {
            start: self.start,
            increment: self.increment,
            max: self.max,
            reset,
        })
    }
}

/// How one format stores a definition. Formats 1 to 3 differ in nothing else.
pub trait StoredDefinition: Sized {
    fn thaw(self) -> Option<Definition>;
}

impl StoredDefinition for (Kind, String) {
    fn thaw(self) -> Option<Definition> {
        let mut layout = match self.0 {
            Kind::Timestamp(timestamp) => Layout::of(id::Kind::Timestamp(timestamp.into())),
            Kind::Snowflake(snowflake) => Layout::of(id::Kind::Snowflake(snowflake.into())),
            Kind::Sequence {
                numbers,
                format,
                reset,
            } => {
                let unit = reset.map(|reset| match reset {
                    Reset::Day => Unit::Day,
                    Reset::Month => Unit::Month,
                    Reset::Year => Unit::YEAR,
                });
                let parse = |source: String| Template::parse(source.as_bytes(), Alphabet::Decimal);
                Layout {
                    format: format.map(parse).transpose().ok()?,
                    ..Layout::of(numbers.thaw(unit))
                }
            }
        };
        layout.zone = Zone::parse(self.1.as_bytes()).ok()?;
        Definition::new(layout).ok()
    }
}

impl<Defined: StoredDefinition> Record<Defined> {
    pub fn freeze(record: &live_record::Record, defined: fn(&Definition) -> Defined) -> Self {
        let freeze = |state: &live::State| State {
            definition: defined(&state.definition),
            incarnations: state.incarnations.iter().map(|each| each.0).collect(),
            high_water: state.high_water.into(),
            span: state
                .span
                .map_or((0, 0), |span| (span.start_ms, span.end_ms)),
            floor_ms: state.floor_ms,
            revision: state.revision,
            reserve: state.tuning.reserve,
            retain_days: state.tuning.retain_days,
            counts: state.counts.days().collect(),
        };
        Self {
            states: record.states.iter().map(freeze).collect(),
            tombstones: record.tombstones.iter().map(|each| each.0).collect(),
        }
    }

    /// The caller validates the result.
    pub fn thaw(self) -> Option<live_record::Record> {
        let thaw = |state: State<Defined>| {
            let (start_ms, end_ms) = state.span;
            let mut state = live::State {
                definition: Arc::new(state.definition.thaw()?),
                incarnations: state.incarnations.into_iter().map(Incarnation).collect(),
                high_water: state.high_water.into(),
                span: (state.span != (0, 0)).then_some(Span { start_ms, end_ms }),
                floor_ms: state.floor_ms,
                revision: state.revision,
                tuning: live::Tuning {
                    reserve: state.reserve,
                    retain_days: state.retain_days,
                },
                counts: state.counts.into_iter().collect(),
                unused_from: None,
                release_serial: 0,
            };
            repair_legacy_span(&mut state);
            Some(state)
        };
        Some(live_record::Record {
            states: self.states.into_iter().map(thaw).collect::<Option<_>>()?,
            tombstones: self.tombstones.into_iter().map(Incarnation).collect(),
            ..Default::default()
        })
    }
}

/// After an ADVANCE to an ID of 1970, idgen 1.0 stored the next period with a span that still started in 1970.
/// Validation would refuse such a record as damaged, so this corrects the start.
fn repair_legacy_span(state: &mut live::State) {
    if let Some(span) = state
        .span
        .filter(|span| span.start_ms.abs_diff(0) <= DAY_MS as u64)
        && let Some(expected) = state.expected_span()
        && span.start_ms < expected.start_ms - 2 * DAY_MS
    {
        state.span = Some(Span {
            start_ms: expected.start_ms,
            ..span
        });
    }
}
