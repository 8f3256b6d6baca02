//! From an ID back to its parts, and to the position that lies past it.

use std::cmp::Ordering;

use chrono::NaiveDate;

use super::MAX_ID;
use super::calendar::{Span, TIMES_MS};
use super::definition::{Definition, Kind, LOW_BITS};
use super::error::{Result, invalid, quoted, require};
use super::state::{Position, State};
use super::template::{Field, Template, Values, parse_number};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Parts {
    /// The start of the second, tick, day, month or year that the ID shows.
    pub time_ms: Option<i64>,
    pub node: Option<u64>,
    pub seq: u64,
}

/// What a generator must reach for its later IDs to be above some ID.
pub struct Past {
    pub position: Position,
    pub span: Span,
    pub floor_ms: i64,
}

impl Definition {
    /// Reads any ID of this shape, whoever issued it.
    pub fn decode(&self, id: &[u8]) -> Result<Parts> {
        let number = || {
            parse_number(id).ok_or_else(|| {
                invalid!(
                    "{} is not an ID of this generator: they are whole numbers from 0 to {MAX_ID}",
                    quoted(id)
                )
            })
        };
        let split = |number: u64, node_bits: u32, count_bits: u32, time_ms: i64| Parts {
            time_ms: Some(time_ms),
            node: (node_bits > 0).then_some(number >> count_bits & ((1 << node_bits) - 1)),
            seq: number & ((1 << count_bits) - 1),
        };
        let parts = match (self.kind(), self.template()) {
            (_, Some(template)) => self.decode_text(template, id).ok_or_else(|| {
                let format = quoted(template.source());
                invalid!("{} does not match the FORMAT {format}", quoted(id))
            })?,
            (Kind::Sequence(_), None) => Parts {
                time_ms: None,
                node: None,
                seq: number()?,
            },
            (Kind::Timestamp(t), None) => {
                let time_ms = t.epoch_ms + (number()? >> LOW_BITS) as i64 * 1000;
                split(number()?, t.node_bits, LOW_BITS - t.node_bits, time_ms)
            }
            (Kind::Snowflake(s), None) => {
                let tick = (number()? >> (s.node_bits + s.count_bits)) as i64;
                split(number()?, s.node_bits, s.count_bits, s.tick_start_ms(tick))
            }
        };
        if let (Some(time_ms), Some(lifetime)) = (parts.time_ms, self.limits().lifetime) {
            require!(
                lifetime.contains(time_ms),
                "{} is not an ID of this generator: its time is outside {} to {}",
                quoted(id),
                self.zone().rfc3339(lifetime.start_ms),
                self.zone().rfc3339(lifetime.end_ms)
            );
        }
        Ok(parts)
    }

    fn decode_text(&self, template: &Template, id: &[u8]) -> Option<Parts> {
        let values: Values = template.read(id)?;
        let value = |field| template.has(field).then(|| values[field] as u32);
        // A field counts only if all the larger ones are there too.
        let year = value(Field::Year).or(value(Field::ShortYear).map(|year| 2000 + year));
        let month = year.and(value(Field::Month));
        let day = month.and(value(Field::Day));
        let hour = day.and(value(Field::Hour));
        let minute = hour.and(value(Field::Minute));
        let second = minute.and(value(Field::Second));
        let mut time_ms = None;
        if let Some(year) = year {
            let [hour, minute, second] = [hour, minute, second].map(Option::unwrap_or_default);
            let local = NaiveDate::from_ymd_opt(year as i32, month.unwrap_or(1), day.unwrap_or(1))?
                .and_hms_opt(hour, minute, second)?;
            time_ms = Some(self.zone().instants(local).0);
        }
        Some(Parts {
            time_ms,
            node: template.has(Field::Node).then_some(values[Field::Node]),
            seq: values[Field::Seq],
        })
    }
}

impl State {
    /// The result holds for every node, since the next call may name a lower one than `id` has.
    pub fn past(&self, id: &Parts) -> Result<Past> {
        let limits = self.definition.limits();
        let time_ms = id.time_ms.unwrap_or(0);
        let mut past = Past {
            position: Position::default(),
            span: Span::default(),
            floor_ms: time_ms,
        };
        match self.definition.kind() {
            Kind::Snowflake(snowflake) => {
                past.position = Position {
                    period: snowflake.tick_at(time_ms),
                    count: limits.capacity,
                };
            }
            Kind::Timestamp(_) => {
                // The day's count goes on from the ID's, unless that would use up most of the day.
                let continues_count = id.seq <= limits.capacity / 2;
                if continues_count {
                    past.position.count = id.seq;
                }
                if !continues_count || id.node.is_some() {
                    past.floor_ms = (time_ms + 1000).min(TIMES_MS.end);
                }
            }
            Kind::Sequence(sequence) => {
                require!(
                    id.seq <= sequence.limit(),
                    "{} is above {}, the most that this generator's MAX and width allow",
                    id.seq,
                    sequence.limit()
                );
                let above_start = id.seq.checked_sub(sequence.start);
                past.position.count = above_start.map_or(0, |n| n / sequence.increment + 1);
            }
        }
        if let Some(unit) = limits.reset {
            let number = self.definition.zone().period_at(unit, time_ms).number;
            let period = match i64::from(number).cmp(&self.ceiling.period) {
                Ordering::Greater => self.period_from(unit, time_ms.max(self.span.end_ms)),
                Ordering::Equal => self.period_from(unit, self.span.start_ms),
                // Every later ID is in a later period.
                Ordering::Less => {
                    past.position = Position::default();
                    return Ok(past);
                }
            };
            past.span = period.span;
            past.position.period = period.number.into();
        }
        Ok(past)
    }
}
