//! BOUNDS: the lowest and the highest ID that a generator can issue in a span of time.

use chrono::{NaiveDateTime, Timelike};

use super::check::Standard;
use super::definition::{Definition, Kind, LOW_BITS};
use super::error::{Result, invalid, require};
use super::render::Values;
use super::template::{Field, Piece, Template};

const MINUTE_MS: i64 = 60_000;
/// No zone has set its clocks back by more than this since 1970.
const LONGEST_REPEAT_MINUTES: i64 = 7 * 60;

impl Definition {
    /// `from_ms` and `to_ms` are both included. The bounds do not cover IDs of a FORMAT that ALTER has replaced.
    pub fn bounds(&self, from_ms: i64, to_ms: i64) -> Result<[Vec<u8>; 2]> {
        require!(
            self.template()
                .is_none_or(|it| it.alphabet().characters().is_sorted()),
            "this generator's CHARACTERS are not in byte order (digits, then capitals, then small letters), so its IDs \
             do not sort by time: search by a time column instead"
        );
        require!(
            self.template().and_then(Template::standard_check) != Some(Standard::Rf),
            "this FORMAT does not sort by time, because the digits of {{check:rf}} come first: search by a time column instead"
        );
        let lifetime = (self.limits().lifetime)
            .ok_or_else(|| invalid!("this generator's IDs show no time, so BOUNDS cannot find them by time: search by a time column instead"))?;
        require!(
            from_ms <= to_ms,
            "the span ends before it starts: give the earlier time first"
        );
        let from_ms = from_ms.max(lifetime.start_ms);
        let to_ms = to_ms.min(lifetime.end_ms - 1);
        require!(
            from_ms <= to_ms,
            "the span is outside this generator's times: its IDs can show only {} to {}",
            self.zone().rfc3339(lifetime.start_ms),
            self.zone().rfc3339(lifetime.end_ms)
        );
        let (tick_ms, low_bits) = match (self.kind(), self.template()) {
            (Kind::Sequence(_), Some(template)) => {
                return self.date_bounds(template, from_ms, to_ms);
            }
            (Kind::Snowflake(s), _) => (s.tick_ms.into(), s.node_bits + s.count_bits),
            _ => (1000, LOW_BITS),
        };
        let first_id = |time_ms| (((time_ms - lifetime.start_ms) / tick_ms) as u64) << low_bits;
        let numbers = [first_id(from_ms), first_id(to_ms) | ((1 << low_bits) - 1)];
        let Some(template) = self.template() else {
            return Ok(numbers.map(|number| number.to_string().into_bytes()));
        };
        require!(
            template.fields().next() == Some(Field::Number)
                && template.width(Field::Number).is_some(),
            "this FORMAT does not sort by time: BOUNDS needs {{id}} as the first field, with a width such as {{id:19}}"
        );
        let values = numbers.map(|number| {
            let mut values = Values::default();
            values[Field::Number] = number;
            values
        });
        Ok(text_bounds(template, &[Field::Number], values))
    }

    fn date_bounds(&self, template: &Template, from_ms: i64, to_ms: i64) -> Result<[Vec<u8>; 2]> {
        let sorting = sorting_fields(template);
        let is_unpadded = |piece: &Piece| matches!(piece, Piece::Field(_, None));
        let is_unpadded_before_end = template.pieces().iter().rev().skip(1).any(is_unpadded);
        require!(
            !sorting.is_empty() && !is_unpadded_before_end,
            "this FORMAT does not sort by time: BOUNDS needs the year as the first field, and a width on {{seq}} \
             and {{node}} unless that field ends the FORMAT"
        );
        // Suppose a span runs from 02:50 summer time to 02:10 winter time. It then holds IDs that show 02:00 and
        // 02:59, although neither end does. So look at each minute near the ends for the earliest and the latest local
        // time.
        let minutes = || 0..=LONGEST_REPEAT_MINUTES;
        let local = |time_ms: i64| self.zone().local(time_ms.clamp(from_ms, to_ms));
        let earliest = minutes().map(|n| local((from_ms / MINUTE_MS + n) * MINUTE_MS));
        let latest = minutes().map(|n| local((to_ms / MINUTE_MS + 1 - n) * MINUTE_MS - 1));
        let values = |local: Option<NaiveDateTime>| {
            let local = local.unwrap_or_default();
            self.time_values(template, local.date(), local.num_seconds_from_midnight())
        };
        let ends = [earliest.min(), latest.max()].map(values);
        Ok(text_bounds(template, &sorting, ends))
    }
}

/// The lowest and the highest ID in byte order. The `sorting` fields take their values from `low` and `high`. Every
/// other field is filled with its lowest or its highest character.
fn text_bounds(template: &Template, sorting: &[Field], [low, high]: [Values; 2]) -> [Vec<u8>; 2] {
    let [mut lowest, mut highest] = [Vec::new(), Vec::new()];
    for piece in template.pieces() {
        match *piece {
            Piece::Text(ref text) => {
                lowest.extend(text);
                highest.extend(text);
            }
            Piece::Field(field, width) => {
                let alphabet = template.alphabet_of(field);
                if sorting.contains(&field) {
                    alphabet.write(low[field], width.unwrap_or(0), &mut lowest);
                    alphabet.write(high[field], width.unwrap_or(0), &mut highest);
                } else {
                    let widest = width.unwrap_or(alphabet.widest());
                    lowest.resize(lowest.len() + width.unwrap_or(1), alphabet.zero());
                    highest.resize(highest.len() + widest, alphabet.highest());
                }
            }
        }
    }
    [lowest, highest]
}

/// The fields at the start of the template that make its IDs sort by time: a year, and then smaller and smaller units.
/// Empty if the IDs do not sort by time.
fn sorting_fields(template: &Template) -> Vec<Field> {
    use Field::*;
    let year = if template.has(Year) { Year } else { ShortYear };
    let has_full_fiscal_year = [FiscalYear, FiscalEnd]
        .iter()
        .any(|it| template.width(*it) == Some(4));
    let order: &[Field] = match template.fields().next() {
        Some(IsoYear) => &[IsoYear, Week],
        // With a year of four digits the generator goes on after 2099. A short year in front would then go from
        // 99 to 00, and later IDs would sort first.
        Some(first @ (FiscalYear | FiscalEnd))
            if template.width(first) == Some(2) && has_full_fiscal_year =>
        {
            &[]
        }
        Some(FiscalYear) => &[FiscalYear, FiscalEnd],
        Some(FiscalEnd) => &[FiscalEnd, FiscalYear],
        _ if template.fields().nth(1) == Some(DayOfYear) => {
            &[year, DayOfYear, Hour, Minute, Second]
        }
        _ => &[year, Month, Day, Hour, Minute, Second],
    };
    let leading = template.fields().zip(order).take_while(|(a, b)| a == *b);
    leading.map(|(field, _)| field).collect()
}
