//! FORMAT templates: which are accepted, and the text that they give and read back.

use chrono::{Datelike, NaiveDate};
use serde::{Deserialize, Serialize};

use super::MAX_ID;
use super::calendar::Unit;
use super::error::{Error, Result, invalid, quoted, require};

pub const MAX_TEMPLATE_BYTES: usize = 128;
pub const MAX_WIDTH: usize = 32;
/// The digits of [`MAX_ID`].
pub const MAX_DIGITS: usize = 19;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Field {
    Seq,
    Node,
    Year,
    ShortYear,
    Month,
    Day,
    Hour,
    Minute,
    Second,
}

/// Each field's name, and its width where that is fixed.
const FIELDS: [(Field, &str, Option<usize>); 9] = [
    (Field::Seq, "seq", None),
    (Field::Node, "node", None),
    (Field::Year, "yyyy", Some(4)),
    (Field::ShortYear, "yy", Some(2)),
    (Field::Month, "MM", Some(2)),
    (Field::Day, "dd", Some(2)),
    (Field::Hour, "HH", Some(2)),
    (Field::Minute, "mm", Some(2)),
    (Field::Second, "ss", Some(2)),
];

/// A value for each field.
#[derive(Clone, Copy, Debug, Default)]
pub struct Values([u64; FIELDS.len()]);

impl Values {
    pub fn at(date: NaiveDate, second_of_day: u32) -> Self {
        let year = date.year().unsigned_abs();
        let (hour, minute) = (second_of_day / 3600, second_of_day / 60 % 60);
        let mut values = Self::default();
        values[Field::Year] = year.into();
        values[Field::ShortYear] = (year % 100).into();
        values[Field::Month] = date.month().into();
        values[Field::Day] = date.day().into();
        values[Field::Hour] = hour.into();
        values[Field::Minute] = minute.into();
        values[Field::Second] = (second_of_day % 60).into();
        values
    }
}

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

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Piece {
    Text(Vec<u8>),
    /// A field and its width; without a width it is not padded.
    Field(Field, Option<usize>),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Template {
    source: String,
    pieces: Vec<Piece>,
    present: [bool; FIELDS.len()],
}

impl Template {
    pub fn parse(bytes: &[u8]) -> Result<Self> {
        require!(
            bytes.len() <= MAX_TEMPLATE_BYTES,
            "FORMAT is longer than {MAX_TEMPLATE_BYTES} bytes"
        );
        let source = str::from_utf8(bytes).map_err(|_| invalid!("FORMAT is not UTF-8"))?;
        let mut template = Self {
            source: source.to_owned(),
            pieces: Vec::new(),
            present: Default::default(),
        };
        let mut rest = bytes;
        loop {
            rest = match rest {
                [] => break,
                [b'{', b'{', after @ ..] | [b'}', b'}', after @ ..] => {
                    template.push_text(rest[0]);
                    after
                }
                [b'{' | b'}', ..] => {
                    let end = rest.iter().position(|&byte| byte == b'}');
                    let end = end.filter(|&end| end > 0).ok_or_else(|| {
                        invalid!("FORMAT has an unmatched brace: double it for a literal one")
                    })?;
                    template.push_field(&rest[1..end])?;
                    &rest[end + 1..]
                }
                [byte, after @ ..] => {
                    template.push_text(*byte);
                    after
                }
            };
        }
        template.check_unambiguous()?;
        Ok(template)
    }

    fn push_text(&mut self, byte: u8) {
        match self.pieces.last_mut() {
            Some(Piece::Text(text)) => text.push(byte),
            _ => self.pieces.push(Piece::Text(vec![byte])),
        }
    }

    fn push_field(&mut self, inside: &[u8]) -> Result<()> {
        let mut parts = inside.splitn(2, |&byte| byte == b':');
        let (name, width) = (parts.next().unwrap_or_default(), parts.next());
        let Some(&(field, name, fixed)) = FIELDS.iter().find(|field| field.1.as_bytes() == name)
        else {
            return Err(invalid!(
                "FORMAT has the unknown field {}: use {{seq}}, {{node}}, {{seq:WIDTH}}, {{node:WIDTH}}, \
                 {{yyyy}}, {{yy}}, {{MM}}, {{dd}}, {{HH}}, {{mm}} or {{ss}}, in this letter case",
                quoted(inside)
            ));
        };
        require!(!self.has(field), "FORMAT has {{{name}}} twice");
        let width = match width {
            None => fixed,
            Some(_) if fixed.is_some() => return Err(invalid!("{{{name}}} takes no width")),
            Some(width) => Some(
                (str::from_utf8(width).ok())
                    .and_then(|width| width.parse().ok())
                    .filter(|width| (1..=MAX_WIDTH).contains(width))
                    .ok_or_else(|| invalid!("the width of {{{name}}} must be 1 to {MAX_WIDTH}"))?,
            ),
        };
        self.present[field as usize] = true;
        self.pieces.push(Piece::Field(field, width));
        Ok(())
    }

    /// A run of digits splits in one way only if at most one of its fields varies in width.
    fn check_unambiguous(&self) -> Result<()> {
        require!(
            self.has(Field::Seq),
            "FORMAT needs {{seq}}, or its IDs would be alike"
        );
        let mut run_has_unpadded = false;
        for piece in &self.pieces {
            match piece {
                Piece::Text(text) => run_has_unpadded &= text.iter().all(u8::is_ascii_digit),
                Piece::Field(_, Some(_)) => {}
                Piece::Field(_, None) => {
                    require!(
                        !run_has_unpadded,
                        "FORMAT has two unpadded fields with no non-digit between them, so two IDs could be alike: \
                         give one a width, or separate them"
                    );
                    run_has_unpadded = true;
                }
            }
        }
        Ok(())
    }

    pub fn source(&self) -> &str {
        &self.source
    }

    pub fn pieces(&self) -> &[Piece] {
        &self.pieces
    }

    pub fn has(&self, field: Field) -> bool {
        self.present[field as usize]
    }

    pub fn has_time(&self) -> bool {
        self.present[Field::Year as usize..].contains(&true)
    }

    /// Whether the date fields tell each `unit` from every other.
    pub fn tells_apart(&self, unit: Unit) -> bool {
        let year = self.has(Field::Year) || self.has(Field::ShortYear);
        match unit {
            Unit::Year => year,
            Unit::Month => year && self.has(Field::Month),
            Unit::Day => year && self.has(Field::Month) && self.has(Field::Day),
        }
    }

    /// The largest value that `field` can show, if the template has it.
    pub fn limit(&self, field: Field) -> Option<u64> {
        self.pieces.iter().find_map(|piece| match *piece {
            Piece::Field(found, width) if found == field => Some(match width {
                Some(width) if width < MAX_DIGITS => 10u64.pow(width as u32) - 1,
                _ => MAX_ID,
            }),
            _ => None,
        })
    }

    pub fn render(&self, values: &Values, out: &mut Vec<u8>) {
        for piece in &self.pieces {
            piece.render(values, out);
        }
    }

    /// The inverse of [`Self::render`]. Fields that the template lacks are 0.
    pub fn read(&self, id: &[u8]) -> Option<Values> {
        let mut values = Values::default();
        let mut rest = id;
        for (index, piece) in self.pieces.iter().enumerate() {
            rest = match *piece {
                Piece::Text(ref text) => rest.strip_prefix(text.as_slice())?,
                Piece::Field(field, width) => {
                    let width = width.or_else(|| {
                        leading_digits(rest).checked_sub(fixed_digits(&self.pieces[index + 1..]))
                    })?;
                    let (digits, after) = rest.split_at_checked(width)?;
                    values[field] = parse_number(digits)?;
                    after
                }
            };
        }
        rest.is_empty().then_some(values)
    }
}

impl Piece {
    pub fn render(&self, values: &Values, out: &mut Vec<u8>) {
        match *self {
            Self::Text(ref text) => out.extend_from_slice(text),
            Self::Field(field, width) => {
                let mut buffer = itoa::Buffer::new();
                let digits = buffer.format(values[field]).as_bytes();
                let padding = width.unwrap_or(0).saturating_sub(digits.len());
                out.resize(out.len() + padding, b'0');
                out.extend_from_slice(digits);
            }
        }
    }
}

/// Decimal digits alone, up to [`MAX_ID`].
pub fn parse_number(digits: &[u8]) -> Option<u64> {
    if digits.is_empty() || digits.len() > MAX_WIDTH {
        return None;
    }
    let append = |number: u64, &byte: &u8| {
        let digit = char::from(byte).to_digit(10)?;
        number.checked_mul(10)?.checked_add(digit.into())
    };
    (digits.iter().try_fold(0, append)).filter(|&number| number <= MAX_ID)
}

fn leading_digits(text: &[u8]) -> usize {
    text.iter().take_while(|byte| byte.is_ascii_digit()).count()
}

/// How many digits `pieces` give before their first non-digit.
fn fixed_digits(pieces: &[Piece]) -> usize {
    let mut digits = 0;
    for piece in pieces {
        match piece {
            Piece::Field(_, width) => digits += width.unwrap_or(0),
            Piece::Text(text) if leading_digits(text) == text.len() => digits += text.len(),
            Piece::Text(text) => return digits + leading_digits(text),
        }
    }
    digits
}

impl TryFrom<String> for Template {
    type Error = Error;

    fn try_from(source: String) -> Result<Self> {
        Self::parse(source.as_bytes())
    }
}

impl From<Template> for String {
    fn from(template: Template) -> Self {
        template.source
    }
}
