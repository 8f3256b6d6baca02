//! What CREATE defines: a kind and a zone, validated once, with the limits that follow from them.

use std::fmt;

use chrono::NaiveDate;
use serde::{Deserialize, Serialize};

use super::MAX_ID;
use super::calendar::{Span, TIMES_MS, Unit, Zone};
use super::error::{Error, Result, require};
use super::template::{Field, Template};

/// 2022-01-01T00:00:00Z.
pub const DEFAULT_EPOCH_MS: i64 = 1_640_995_200_000;
/// A timestamp's bits for the seconds, and below them its bits for the node and the count.
pub const SECOND_BITS: u32 = 31;
pub const LOW_BITS: u32 = 32;
pub const ID_BITS: u32 = 63;
const _: () = assert!(SECOND_BITS + LOW_BITS == ID_BITS);
pub const MAX_TICK_MS: u64 = 60_000;
/// The largest integer that Lua and JavaScript hold exactly.
pub const MAX_EXACT: u64 = (1 << 53) - 1;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Timestamp {
    pub epoch_ms: i64,
    pub node_bits: u32,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Sequence {
    pub start: u64,
    pub increment: u64,
    pub max: u64,
    pub format: Option<Template>,
    pub reset: Option<Unit>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Snowflake {
    pub epoch_ms: i64,
    pub tick_ms: u32,
    pub time_bits: u32,
    pub node_bits: u32,
    pub count_bits: u32,
}

impl Timestamp {
    pub const DEFAULT: Self = Self {
        epoch_ms: DEFAULT_EPOCH_MS,
        node_bits: 0,
    };
}

impl Sequence {
    pub const DEFAULT: Self = Self {
        start: 1,
        increment: 1,
        max: MAX_ID,
        format: None,
        reset: None,
    };

    /// The largest number that both MAX and the width allow.
    pub fn limit(&self) -> u64 {
        let width_limit = self.format.as_ref().and_then(|f| f.limit(Field::Seq));
        self.max.min(width_limit.unwrap_or(MAX_ID))
    }
}

impl Snowflake {
    pub const DEFAULT: Self = Self {
        epoch_ms: DEFAULT_EPOCH_MS,
        tick_ms: 1,
        time_bits: 41,
        node_bits: 10,
        count_bits: 12,
    };

    pub fn tick_at(&self, time_ms: i64) -> i64 {
        (time_ms - self.epoch_ms).div_euclid(self.tick_ms.into())
    }

    pub fn tick_start_ms(&self, tick: i64) -> i64 {
        (self.epoch_ms).saturating_add(tick.saturating_mul(self.tick_ms.into()))
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Kind {
    Timestamp(Timestamp),
    Sequence(Sequence),
    Snowflake(Snowflake),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(try_from = "(Kind, Zone)")]
pub struct Definition {
    kind: Kind,
    zone: Zone,
    #[serde(skip_serializing)]
    limits: Limits,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Limits {
    /// IDs in one period.
    pub capacity: u64,
    /// `None` if the IDs have no node field.
    pub max_node: Option<u64>,
    /// The times that the IDs can show; `None` if they show none.
    pub lifetime: Option<Span>,
    /// The calendar period after which the count starts again.
    pub reset: Option<Unit>,
}

impl Definition {
    pub fn new(kind: Kind, zone: Zone) -> Result<Self> {
        let limits = match &kind {
            Kind::Timestamp(timestamp) => timestamp_limits(timestamp),
            Kind::Sequence(sequence) => sequence_limits(sequence, zone),
            Kind::Snowflake(snowflake) => snowflake_limits(snowflake),
        }?;
        Ok(Self { kind, zone, limits })
    }

    pub fn kind(&self) -> &Kind {
        &self.kind
    }

    pub fn zone(&self) -> Zone {
        self.zone
    }

    pub fn limits(&self) -> &Limits {
        &self.limits
    }

    pub fn template(&self) -> Option<&Template> {
        match &self.kind {
            Kind::Sequence(sequence) => sequence.format.as_ref(),
            _ => None,
        }
    }

    pub fn kind_name(&self) -> &'static str {
        match self.kind {
            Kind::Timestamp(_) => "TIMESTAMP",
            Kind::Sequence(_) => "SEQUENCE",
            Kind::Snowflake(_) => "SNOWFLAKE",
        }
    }

    /// Every option of the kind as CREATE takes it, with `None` for one that is not in use.
    fn options(&self) -> Vec<(&'static str, Option<String>)> {
        let set = |name, value: &dyn fmt::Display| (name, Some(value.to_string()));
        let epoch = |epoch_ms| set("EPOCH", &Zone::default().rfc3339(epoch_ms));
        let mut options = match &self.kind {
            Kind::Timestamp(t) => vec![epoch(t.epoch_ms), set("NODEBITS", &t.node_bits)],
            Kind::Sequence(s) => vec![
                set("START", &s.start),
                set("INCREMENT", &s.increment),
                set("MAX", &s.max),
                ("FORMAT", s.format.as_ref().map(|f| f.source().to_owned())),
                ("RESET", s.reset.map(|unit| unit.keyword().to_owned())),
            ],
            Kind::Snowflake(s) => {
                let bits = format!("{} {} {}", s.time_bits, s.node_bits, s.count_bits);
                vec![
                    epoch(s.epoch_ms),
                    set("TICK", &s.tick_ms),
                    set("BITS", &bits),
                ]
            }
        };
        options.push(set("TZ", &self.zone));
        options
    }

    /// How this definition differs from the `wanted` one.
    pub fn differences(&self, wanted: &Self) -> String {
        if self.kind_name() != wanted.kind_name() {
            return format!("it is a {}, not a {}", self.kind_name(), wanted.kind_name());
        }
        let shown = |value: Option<String>| value.unwrap_or_else(|| "unset".into());
        let differences: Vec<_> = (self.options().into_iter().zip(wanted.options()))
            .filter(|(have, want)| have != want)
            .map(|((name, have), (_, want))| {
                format!("{name} is {}, not {}", shown(have), shown(want))
            })
            .collect();
        differences.join("; ")
    }
}

impl fmt::Display for Definition {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.kind_name())?;
        for (name, value) in self.options() {
            if let Some(value) = value {
                write!(f, " {name} {value}")?;
            }
        }
        Ok(())
    }
}

impl TryFrom<(Kind, Zone)> for Definition {
    type Error = Error;

    fn try_from((kind, zone): (Kind, Zone)) -> Result<Self> {
        Self::new(kind, zone)
    }
}

fn max_node(node_bits: u32) -> Option<u64> {
    (node_bits > 0).then(|| ((1 << node_bits) - 1).min(MAX_EXACT))
}

/// The whole ticks from the epoch that both the time field and the calendar can show.
fn lifetime(epoch_ms: i64, tick_ms: u32, time_bits: u32) -> Result<Span> {
    require!(
        TIMES_MS.contains(&epoch_ms),
        "EPOCH must lie in the years 1000 to 9998"
    );
    let ticks = ((TIMES_MS.end - epoch_ms) / i64::from(tick_ms)).min(1 << time_bits);
    Ok(Span {
        start_ms: epoch_ms,
        end_ms: epoch_ms + ticks * i64::from(tick_ms),
    })
}

fn timestamp_limits(timestamp: &Timestamp) -> Result<Limits> {
    let Timestamp {
        epoch_ms,
        node_bits,
    } = *timestamp;
    require!(node_bits < LOW_BITS, "NODEBITS must be below {LOW_BITS}");
    require!(
        epoch_ms % 1000 == 0,
        "the EPOCH of a TIMESTAMP must be a whole second"
    );
    Ok(Limits {
        capacity: (1 << (LOW_BITS - node_bits)) - 1,
        max_node: max_node(node_bits),
        lifetime: Some(lifetime(epoch_ms, 1000, SECOND_BITS)?),
        reset: Some(Unit::Day),
    })
}

fn sequence_limits(sequence: &Sequence, zone: Zone) -> Result<Limits> {
    let (start, limit) = (sequence.start, sequence.limit());
    let format = sequence.format.as_ref();
    require!(
        (1..=MAX_ID).contains(&sequence.increment) && sequence.max <= MAX_ID,
        "INCREMENT must be 1 to {MAX_ID}, and MAX no higher"
    );
    require!(
        start <= limit,
        "START {start} is above {limit}, the most that MAX and the width of {{seq}} allow"
    );
    if let Some(unit) = sequence.reset {
        let fields = match unit {
            Unit::Day => "{yyyy} or {yy}, {MM} and {dd}",
            Unit::Month => "{yyyy} or {yy}, and {MM}",
            Unit::Year => "{yyyy} or {yy}",
        };
        require!(
            format.is_some_and(|format| format.tells_apart(unit)),
            "RESET {} needs a FORMAT with {fields}, or its IDs would repeat",
            unit.keyword()
        );
    }
    let new_year_ms = |year| zone.day_start_ms(NaiveDate::from_yo_opt(year, 1).unwrap_or_default());
    let lifetime = format.filter(|format| format.has_time()).map(|format| {
        // Two digits tell the years of one century apart, and no more.
        let one_century = format.has(Field::ShortYear) && !format.has(Field::Year);
        Span {
            start_ms: new_year_ms(if one_century { 2000 } else { 1970 }),
            end_ms: new_year_ms(if one_century { 2100 } else { 9998 }),
        }
    });
    Ok(Limits {
        capacity: (limit - start) / sequence.increment + 1,
        max_node: (format.and_then(|format| format.limit(Field::Node)))
            .map(|limit| limit.min(MAX_EXACT)),
        lifetime,
        reset: sequence.reset,
    })
}

fn snowflake_limits(snowflake: &Snowflake) -> Result<Limits> {
    let bits = [
        snowflake.time_bits,
        snowflake.node_bits,
        snowflake.count_bits,
    ];
    require!(
        bits.map(u64::from).iter().sum::<u64>() <= ID_BITS.into(),
        "BITS must add up to {ID_BITS} at most"
    );
    require!(
        snowflake.time_bits > 0 && snowflake.count_bits > 0,
        "BITS needs at least one bit of time and one of count"
    );
    require!(
        (1..=MAX_TICK_MS).contains(&snowflake.tick_ms.into()),
        "TICK must be 1 to {MAX_TICK_MS} ms"
    );
    Ok(Limits {
        capacity: 1 << snowflake.count_bits,
        max_node: max_node(snowflake.node_bits),
        lifetime: Some(lifetime(
            snowflake.epoch_ms,
            snowflake.tick_ms,
            snowflake.time_bits,
        )?),
        reset: None,
    })
}
