//! DECODE: from an ID back to its time, node and number. ADVANCE and REPAIR read their ID in the same way.

use chrono::{NaiveDate, NaiveDateTime, NaiveTime, Weekday};

use super::alphabet::{MAX_ID, parse_number};
use super::calendar::{YearStart, day_number};
use super::definition::{Definition, Kind, LOW_BITS};
use super::error::{Error, Result, invalid, quoted, require};
use super::render::Values;
use super::template::{Field, Template};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Parts {
    /// The start of the second, tick, day, week, month or year that the ID shows.
    pub time_ms: Option<i64>,
    pub node: Option<u64>,
    pub seq: u64,
}

/// What the date fields of an ID say.
#[derive(Clone, Copy)]
enum TimeShown {
    /// The earliest local time that has these fields.
    From(NaiveDateTime),
    /// The template has no year, so the fields name no time.
    Unknown,
    /// No time has these fields, as with 30 February.
    Impossible,
}

/// An ID that matches its template and passes its check.
struct DecodedText {
    /// The number in here is no longer scrambled.
    values: Values,
    local_time: Option<NaiveDateTime>,
    /// The day number of the first day of the ID's period, or 0 without RESET.
    period: i64,
}

impl Definition {
    /// Reads an ID of this definition, or of one that ALTER has replaced. It does not check that the ID was ever
    /// issued.
    pub fn decode(&self, id: &[u8]) -> Result<Parts> {
        // Reading forgives small letters and extra leading zeros. So after an ALTER from `a{seq}` to `A1{seq}` in HEX,
        // the new template could read the old ID `a15` as number 5. To prevent that, first look for a definition that
        // would write the ID in exactly this spelling.
        let is_altered = self.history().nth(1).is_some();
        let exact = |each: &Self| {
            (each.decode_without_history(id).ok()).filter(|_| each.is_exact_spelling(id))
        };
        if is_altered && let Some(parts) = self.history().find_map(exact) {
            return Ok(parts);
        }
        self.decode_without_history(id).or_else(|error| {
            let mut earlier = self.history().skip(1);
            (earlier.find_map(|each| each.decode_without_history(id).ok())).ok_or(error)
        })
    }

    /// Whether this definition would write `id` byte for byte. Earlier definitions are not tried.
    pub(super) fn is_exact_spelling(&self, id: &[u8]) -> bool {
        let Some(template) = self.template() else {
            return parse_number(id).is_some_and(|number| number.to_string().as_bytes() == id);
        };
        let mut written = Vec::new();
        if let Ok(DecodedText { values, period, .. }) = self.read_text(template, id) {
            self.render(
                template,
                &values,
                values[Field::Number],
                period,
                &mut written,
            );
        }
        written == id
    }

    pub(super) fn decode_without_history(&self, id: &[u8]) -> Result<Parts> {
        let parts = match self.template() {
            Some(template) => {
                let DecodedText {
                    values, local_time, ..
                } = self.read_text(template, id)?;
                self.split(values[Field::Number]).unwrap_or(Parts {
                    time_ms: local_time.map(|local| self.zone().instants(local).0),
                    node: template.has(Field::Node).then_some(values[Field::Node]),
                    seq: values[Field::Number],
                })
            }
            None => {
                let number = parse_number(id).ok_or_else(|| {
                    invalid!(
                        "{} is not an ID of this generator: its IDs are whole numbers from 0 to {MAX_ID}",
                        quoted(id)
                    )
                })?;
                self.split(number).unwrap_or(Parts {
                    time_ms: None,
                    node: None,
                    seq: number,
                })
            }
        };
        if let (Some(time_ms), Some(lifetime)) = (parts.time_ms, self.limits().lifetime) {
            // An ID decodes to the start of its period, which can lie before the lifetime. For example, a fiscal year
            // that began in April 1999 still has IDs in January 2000, the first month that {yy} can show.
            let start_ms = match (self.kind(), self.limits().reset) {
                (Kind::Sequence(_), Some(unit)) => {
                    self.zone().period_at(unit, lifetime.start_ms).span.start_ms
                }
                _ => lifetime.start_ms,
            };
            require!(
                (start_ms..lifetime.end_ms).contains(&time_ms),
                "{} is not an ID of this generator: the time in it is outside {} to {}, which the generator's IDs can show",
                quoted(id),
                self.zone().rfc3339(lifetime.start_ms),
                self.zone().rfc3339(lifetime.end_ms)
            );
        }
        Ok(parts)
    }

    /// Splits the number of a TIMESTAMP or a SNOWFLAKE into its bit fields. `None` for a SEQUENCE.
    fn split(&self, number: u64) -> Option<Parts> {
        let (node_bits, count_bits, time_ms) = match self.kind() {
            Kind::Sequence(_) => return None,
            Kind::Timestamp(t) => {
                let time_ms = t.epoch_ms + (number >> LOW_BITS) as i64 * 1000;
                (t.node_bits, LOW_BITS - t.node_bits, time_ms)
            }
            Kind::Snowflake(s) => {
                let tick = (number >> (s.node_bits + s.count_bits)) as i64;
                (s.node_bits, s.count_bits, s.tick_start_ms(tick))
            }
        };
        Some(Parts {
            time_ms: Some(time_ms),
            node: (node_bits > 0).then_some(number >> count_bits & ((1 << node_bits) - 1)),
            seq: number & ((1 << count_bits) - 1),
        })
    }

    fn read_text(&self, template: &Template, id: &[u8]) -> Result<DecodedText> {
        let mismatch = || self.mismatch(template, id);
        let parsed = template.read(id).ok_or_else(mismatch)?;
        require!(
            parsed.passes_check,
            "{} fails its check character: it was mistyped",
            quoted(id)
        );
        let mut values = parsed.values;
        let mut number = parsed.number.to_vec();
        let local_time = match self.time_shown(template, &values) {
            TimeShown::From(time) => Some(time),
            TimeShown::Unknown => None,
            TimeShown::Impossible => return Err(mismatch()),
        };
        let period = (self.limits().reset.zip(local_time))
            .map_or(0, |(unit, local)| day_number(unit.first_day(local.date())));
        let period = i64::from(period);
        if let Some(scramble) = self.scramble() {
            number = (scramble.reveal(&period.to_be_bytes(), &number)).ok_or_else(mismatch)?;
        }
        values[Field::Number] = template.alphabet().read(&number).ok_or_else(mismatch)?;
        Ok(DecodedText {
            values,
            local_time,
            period,
        })
    }

    fn time_shown(&self, template: &Template, values: &Values) -> TimeShown {
        let value = |field| template.has(field).then(|| values[field] as u32);
        // A field counts only if all the larger ones are there too. In {yyyy}{dd}, the day says nothing.
        let year = value(Field::Year).or(value(Field::ShortYear).map(|year| 2000 + year));
        let month = year.and(value(Field::Month));
        let day = month.and(value(Field::Day));
        let day_of_year = year.and(value(Field::DayOfYear));
        let hour = day.or(day_of_year).and(value(Field::Hour));
        let minute = hour.and(value(Field::Minute));
        let second = minute.and(value(Field::Second));
        let [hour, minute, second] = [hour, minute, second].map(Option::unwrap_or_default);

        // Each calendar in the template gives the first day that the ID can be from, or `None` if it has no such day.
        let mut starts = Vec::new();
        if let Some(year) = year.map(|year| year as i32) {
            starts.push(NaiveDate::from_ymd_opt(
                year,
                month.unwrap_or(1),
                day.unwrap_or(1),
            ));
            starts.extend(day_of_year.map(|day| NaiveDate::from_yo_opt(year, day)));
        }
        if let Some(year) = value(Field::IsoYear) {
            let week = value(Field::Week).unwrap_or(1);
            starts.push(NaiveDate::from_isoywd_opt(year as i32, week, Weekday::Mon));
        }
        starts.extend(self.fiscal_year_start(template, values).map(Some));
        let is_in_no_year = value(Field::DayOfYear).is_some_and(|day| !(1..=366).contains(&day));
        if is_in_no_year || starts.contains(&None) {
            return TimeShown::Impossible;
        }
        let Some(date) = starts.into_iter().flatten().max() else {
            return TimeShown::Unknown;
        };

        let expected = self.time_values(template, date, 0);
        let agrees = |field| !template.has(field) || expected[field] == values[field];
        let years = [
            Field::Year,
            Field::IsoYear,
            Field::FiscalYear,
            Field::FiscalEnd,
        ];
        let years_agree = years.into_iter().all(agrees);
        // A year and {doy} name one day, so every other date field must show that day too.
        let within_year = [Field::DayOfYear, Field::Month, Field::Day, Field::Week];
        let days_agree = day_of_year.is_none() || within_year.into_iter().all(agrees);
        match NaiveTime::from_hms_opt(hour, minute, second) {
            Some(time) if years_agree && days_agree => TimeShown::From(date.and_time(time)),
            _ => TimeShown::Impossible,
        }
    }

    /// The first day of the fiscal year that the ID shows, if it shows one.
    fn fiscal_year_start(&self, template: &Template, values: &Values) -> Option<NaiveDate> {
        let year_start = self.year_start();
        let years_before_end = i32::from(year_start != YearStart::JANUARY);
        let mut fields = [(Field::FiscalYear, 0), (Field::FiscalEnd, years_before_end)];
        // Prefer a field of four digits, since two digits do not give the century.
        fields.sort_by_key(|(field, _)| template.width(*field) != Some(4));
        fields.iter().find_map(|&(field, years_before)| {
            let century = if template.width(field)? == 2 { 2000 } else { 0 };
            Some(year_start.in_year(century + values[field] as i32 - years_before))
        })
    }

    fn mismatch(&self, template: &Template, id: &[u8]) -> Error {
        let day = NaiveDate::from_ymd_opt(2026, 12, 25).unwrap_or_default();
        let values = self.time_values(template, day, 0);
        let mut example = Vec::new();
        // A real scrambled code as the example would tell the caller one value of the secret permutation.
        if self.scramble().is_none() {
            self.render(template, &values, 1, 0, &mut example);
        }
        let format = quoted(template.source());
        if example.is_empty() {
            invalid!("{} does not match the FORMAT {format}", quoted(id))
        } else {
            invalid!(
                "{} does not match the FORMAT {format}, whose IDs look like {}",
                quoted(id),
                quoted(example)
            )
        }
    }
}
