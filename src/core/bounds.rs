//! The lowest and the highest ID that a span of time can hold.

use chrono::{NaiveDateTime, Timelike};

use super::definition::{Definition, Kind, LOW_BITS};
use super::error::{Result, invalid, require};
use super::template::{Field, MAX_DIGITS, Piece, Template, Values};

const MINUTE_MS: i64 = 60_000;
/// No zone has set its clocks back by more than this since 1970.
const LONGEST_REPEAT_MINUTES: i64 = 7 * 60;

impl Definition {
    /// `from_ms` and `to_ms` are both included.
    pub fn bounds(&self, from_ms: i64, to_ms: i64) -> Result<[Vec<u8>; 2]> {
        let lifetime = (self.limits().lifetime)
            .ok_or_else(|| invalid!("this generator's IDs show no time, so they have no bounds"))?;
        require!(from_ms <= to_ms, "the span ends before it starts");
        let (from_ms, to_ms) = (
            from_ms.max(lifetime.start_ms),
            to_ms.min(lifetime.end_ms - 1),
        );
        require!(
            from_ms <= to_ms,
            "the span is outside this generator's times, which are {} to {}",
            self.zone().rfc3339(lifetime.start_ms),
            self.zone().rfc3339(lifetime.end_ms)
        );
        let (tick_ms, low_bits) = match (self.kind(), self.template()) {
            (_, Some(template)) => return self.text_bounds(template, from_ms, to_ms),
            (Kind::Snowflake(s), _) => (s.tick_ms.into(), s.node_bits + s.count_bits),
            _ => (1000, LOW_BITS),
        };
        let first_id = |time_ms| (((time_ms - lifetime.start_ms) / tick_ms) as u64) << low_bits;
        let ids = [first_id(from_ms), first_id(to_ms) | ((1 << low_bits) - 1)];
        Ok(ids.map(|id| id.to_string().into_bytes()))
    }

    /// Bounds in byte order: the leading date fields, then the lowest or highest of the rest.
    fn text_bounds(&self, template: &Template, from_ms: i64, to_ms: i64) -> Result<[Vec<u8>; 2]> {
        let (dated, rest) = template.pieces().split_at(sorting_pieces(template));
        let is_unpadded = |piece: &Piece| matches!(piece, Piece::Field(_, None));
        require!(
            dated.iter().any(|piece| matches!(piece, Piece::Field(..)))
                && !rest.iter().rev().skip(1).any(is_unpadded),
            "this FORMAT does not sort by time: its first field must be the year, and only its end may be unpadded"
        );
        let bound = |local: NaiveDateTime, digit: u8, unpadded_digits: usize| {
            let values = Values::at(local.date(), local.num_seconds_from_midnight());
            let mut id = Vec::new();
            dated
                .iter()
                .for_each(|piece| piece.render(&values, &mut id));
            for piece in rest {
                match piece {
                    Piece::Text(text) => id.extend(text),
                    Piece::Field(_, width) => {
                        id.resize(id.len() + width.unwrap_or(unpadded_digits), digit);
                    }
                }
            }
            id
        };
        // Where the zone repeats an hour, the extreme local time is at the change, not at an end.
        let minutes = || 0..=LONGEST_REPEAT_MINUTES;
        let local = |time_ms: i64| self.zone().local(time_ms.clamp(from_ms, to_ms));
        let earliest = minutes().map(|n| local((from_ms / MINUTE_MS + n) * MINUTE_MS));
        let latest = minutes().map(|n| local((to_ms / MINUTE_MS + 1 - n) * MINUTE_MS - 1));
        Ok([
            bound(earliest.min().unwrap_or_default(), b'0', 1),
            bound(latest.max().unwrap_or_default(), b'9', MAX_DIGITS),
        ])
    }
}

/// How many leading pieces are text, or date fields from the year downwards.
fn sorting_pieces(template: &Template) -> usize {
    use Field::{Day, Hour, Minute, Month, Second, ShortYear, Year};
    let year = if template.has(Year) { Year } else { ShortYear };
    let mut expected = [year, Month, Day, Hour, Minute, Second].into_iter();
    let sorts = |piece: &&Piece| match piece {
        Piece::Text(_) => true,
        Piece::Field(field, _) => expected.next() == Some(*field),
    };
    template.pieces().iter().take_while(sorts).count()
}
