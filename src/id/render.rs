//! From the values of a template's fields to the text of an ID, and back.

use chrono::{Datelike, NaiveDate};

use super::alphabet::Alphabet;
use super::calendar::{Unit, YearStart};
use super::check::{CheckKind, LuhnModN};
use super::definition::Definition;
use super::template::{Field, Piece, Template};

/// A value for each field.
#[derive(Clone, Copy, Debug, Default)]
pub struct Values([u64; Field::COUNT]);

impl std::ops::Index<Field> for Values {
    type Output = u64;

    fn index(&self, field: Field) -> &u64 {
        &self.0[field as usize]
    }
}

impl std::ops::IndexMut<Field> for Values {
    fn index_mut(&mut self, field: Field) -> &mut u64 {
        &mut self.0[field as usize]
    }
}

/// An ID's text, taken apart.
pub struct ParsedId<'id> {
    /// The value of each field except the number, which may still be scrambled.
    pub values: Values,
    pub number: &'id [u8],
    pub passes_check: bool,
}

impl Definition {
    /// The time fields of `template` on `date`.
    #[inline(always)]
    pub fn time_values(&self, template: &Template, date: NaiveDate, second_of_day: u32) -> Values {
        let mut values = Values::default();
        if !template.has_time() {
            return values;
        }
        let year = date.year().unsigned_abs();
        values[Field::Year] = year.into();
        values[Field::ShortYear] = (year % 100).into();
        values[Field::Month] = date.month().into();
        values[Field::Day] = date.day().into();
        values[Field::DayOfYear] = date.ordinal().into();
        values[Field::Hour] = (second_of_day / 3600).into();
        values[Field::Minute] = (second_of_day / 60 % 60).into();
        values[Field::Second] = (second_of_day % 60).into();
        if template.has_any([Field::IsoYear, Field::Week]) {
            values[Field::IsoYear] = date.iso_week().year().unsigned_abs().into();
            values[Field::Week] = date.iso_week().week().into();
        }
        if template.has_any([Field::FiscalYear, Field::FiscalEnd]) {
            let (first, last) = self.year_start().years_of(date);
            for (field, year) in [(Field::FiscalYear, first), (Field::FiscalEnd, last)] {
                let values_shown = template.limit(field).unwrap_or(0) + 1;
                values[field] = u64::from(year.unsigned_abs()) % values_shown;
            }
        }
        values
    }

    pub fn year_start(&self) -> YearStart {
        match self.limits().reset {
            Some(Unit::Year(start)) => start,
            _ => YearStart::JANUARY,
        }
    }

    /// Appends the ID that has `values` and `number`. SCRAMBLE uses `period` to give each period its own permutation.
    pub fn render(
        &self,
        template: &Template,
        values: &Values,
        number: u64,
        period: i64,
        out: &mut Vec<u8>,
    ) {
        let alphabet = &template.alphabet();
        let id_start = out.len();
        let mut luhn = LuhnModN::default();
        let has_luhn_mod_n = template.check() == Some(CheckKind::LuhnModN);
        let pair = |value: u64| [(value / 10 % 10) as u8 + b'0', (value % 10) as u8 + b'0'];
        for piece in template.pieces() {
            let start = out.len();
            match *piece {
                Piece::Text(ref text) => {
                    match text[..] {
                        [byte] => out.push(byte),
                        _ => out.extend_from_slice(text),
                    }
                    continue;
                }
                Piece::Field(Field::Check, width) => {
                    // Standard check digits are zeros for now, and are filled in when the whole ID is there.
                    match (has_luhn_mod_n, width) {
                        (true, _) => out.push(luhn.check_character(alphabet)),
                        (false, Some(1)) => out.push(b'0'),
                        (false, _) => out.extend(b"00"),
                    }
                    continue;
                }
                Piece::Field(Field::Number, width) => {
                    alphabet.write(number, width.unwrap_or(0), out);
                    if let Some(scramble) = self.scramble() {
                        scramble.hide(&period.to_be_bytes(), out, start);
                    }
                }
                // These widths have arms of their own for speed: a copy of a fixed length needs no call to memcpy.
                Piece::Field(field, Some(2)) => out.extend(pair(values[field])),
                Piece::Field(field, Some(4)) => out.extend_from_slice(
                    [pair(values[field] / 100), pair(values[field])].as_flattened(),
                ),
                Piece::Field(field, width) => {
                    Alphabet::Decimal.write(values[field], width.unwrap_or(0), out)
                }
            }
            if has_luhn_mod_n {
                match piece {
                    Piece::Field(Field::Number, _) => luhn.add_number(alphabet, &out[start..]),
                    _ => luhn.add_decimal(alphabet, &out[start..]),
                }
            }
        }
        if let Some(standard) = template.standard_check() {
            standard.fill_in(&mut out[id_start..]);
        }
    }
}

impl Template {
    /// The inverse of [`Definition::render`]. Fields that the template lacks are 0.
    pub fn read<'id>(&self, id: &'id [u8]) -> Option<ParsedId<'id>> {
        let alphabet = &self.alphabet();
        let mut luhn = LuhnModN::default();
        // The ID as it was issued. A person may have typed it in small letters, or with Crockford's O for 0.
        let mut as_issued = Vec::new();
        let mut parsed = ParsedId {
            values: Values::default(),
            number: &[],
            passes_check: true,
        };
        let mut rest = id;
        for (index, piece) in self.pieces().iter().enumerate() {
            let length = match piece {
                Piece::Text(text) => text.len(),
                Piece::Field(_, Some(width)) => *width,
                Piece::Field(_, None) => (self.leading_run(rest))
                    .checked_sub(self.fixed_run(&self.pieces()[index + 1..]))?,
            };
            let part;
            (part, rest) = rest.split_at_checked(length)?;
            let field = match piece {
                Piece::Field(field, _) => *field,
                Piece::Text(text) if self.is_spelling_of(text, part) => {
                    as_issued.extend(text);
                    continue;
                }
                Piece::Text(_) => return None,
            };
            if self.leading_run(part) < part.len() {
                return None;
            }
            match field {
                Field::Number => {
                    parsed.number = part;
                    luhn.add_number(alphabet, part);
                    as_issued.extend(part.iter().map(|&typed| alphabet.canonical(typed)));
                }
                Field::Check if self.check() == Some(CheckKind::LuhnModN) => {
                    let expected = alphabet.value(luhn.check_character(alphabet));
                    parsed.passes_check = alphabet.value(part[0]) == expected;
                }
                _ => {
                    let digits = decimal_digits(alphabet, part)?;
                    parsed.values[field] = Alphabet::Decimal.read(&digits)?;
                    luhn.add_decimal(alphabet, part);
                    as_issued.extend(digits);
                }
            }
        }
        if let Some(standard) = self.standard_check() {
            parsed.passes_check = standard.accepts(&as_issued);
        }
        rest.is_empty().then_some(parsed)
    }

    fn is_spelling_of(&self, literal: &[u8], typed: &[u8]) -> bool {
        literal == typed || self.alphabet().ignores_case() && literal.eq_ignore_ascii_case(typed)
    }

    /// How many digits and characters of the alphabet `pieces` begin with. An unpadded field before them ends that many
    /// bytes before the end of the run. In `{seq}{yy}-`, the last two digits before the dash are the year.
    fn fixed_run(&self, pieces: &[Piece]) -> usize {
        let mut length = 0;
        for piece in pieces {
            match piece {
                Piece::Field(_, width) => length += width.unwrap_or(0),
                Piece::Text(text) if self.leading_run(text) == text.len() => length += text.len(),
                Piece::Text(text) => return length + self.leading_run(text),
            }
        }
        length
    }
}

/// The digits of a decimal field. In BASE32, a typed O counts as 0, and I or L as 1, as in the rest of the ID.
fn decimal_digits(alphabet: &Alphabet, text: &[u8]) -> Option<Vec<u8>> {
    let canonical = |&byte| alphabet.digit_value(byte).map(|value| b'0' + value);
    text.iter().map(canonical).collect()
}
