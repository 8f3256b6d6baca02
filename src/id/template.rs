//! FORMAT templates: their fields, how they are parsed, and the rule that an ID must split into its fields in only one way.

use super::alphabet::{Alphabet, MAX_WIDTH};
use super::calendar::{Unit, YearStart};
use super::check::{CheckKind, Standard};
use super::error::{Error, Result, invalid, quoted, require};

pub const MAX_TEMPLATE_BYTES: usize = 128;

/// Declares [`Field`] and its count from one list, so that the count cannot miss a variant.
macro_rules! declare_fields {
    ($($(#[$doc:meta])* $variant:ident,)*) => {
        /// A field of a template. The order matters: `Year` and all later variants are time fields.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Field {
            $($(#[$doc])* $variant,)*
        }

        impl Field {
            pub const COUNT: usize = [$(Self::$variant),*].len();
        }
    };
}

declare_fields! {
    /// `{seq}` or `{id}`.
    Number,
    Node,
    /// Any of the check fields. [`Template::check`] says which.
    Check,
    Year,
    ShortYear,
    Month,
    Day,
    DayOfYear,
    Hour,
    Minute,
    Second,
    IsoYear,
    Week,
    FiscalYear,
    FiscalEnd,
}

/// A bit for each [`Field`].
type FieldBits = u16;

const _: () = assert!(
    Field::COUNT <= FieldBits::BITS as usize,
    "FieldBits needs a bit for each field"
);

/// Each field's name, and its width where it has one by default. The check fields are in [`CheckKind::ALL`].
const FIELDS: [(Field, &str, Option<usize>); 15] = [
    (Field::Number, "seq", None),
    (Field::Number, "id", None),
    (Field::Node, "node", None),
    (Field::Year, "yyyy", Some(4)),
    (Field::ShortYear, "yy", Some(2)),
    (Field::Month, "MM", Some(2)),
    (Field::Day, "dd", Some(2)),
    (Field::DayOfYear, "doy", Some(3)),
    (Field::Hour, "HH", Some(2)),
    (Field::Minute, "mm", Some(2)),
    (Field::Second, "ss", Some(2)),
    (Field::IsoYear, "isoyear", Some(4)),
    (Field::Week, "week", Some(2)),
    (Field::FiscalYear, "fy", Some(4)),
    (Field::FiscalEnd, "fyend", Some(4)),
];

/// How a template spells [`Field::Number`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NumberField {
    /// The number of a SEQUENCE.
    Seq,
    /// The whole number of a TIMESTAMP or a SNOWFLAKE, with its time, node and count.
    Id,
}

impl NumberField {
    pub fn name(self) -> &'static str {
        match self {
            Self::Seq => "seq",
            Self::Id => "id",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Piece {
    Text(Vec<u8>),
    /// A field and its width. A field without a width is not padded.
    Field(Field, Option<usize>),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Template {
    source: String,
    alphabet: Alphabet,
    pieces: Vec<Piece>,
    /// A bit for each [`Field`] that the template has.
    present: FieldBits,
    number_field: NumberField,
    check: Option<CheckKind>,
}

impl Template {
    pub fn parse(bytes: &[u8], alphabet: Alphabet) -> Result<Self> {
        require!(
            bytes.len() <= MAX_TEMPLATE_BYTES,
            "FORMAT is longer than {MAX_TEMPLATE_BYTES} bytes: shorten its text"
        );
        let source = str::from_utf8(bytes).map_err(|_| {
            invalid!("FORMAT is not valid UTF-8: check the encoding that your client sends")
        })?;
        let mut template = Self {
            source: source.to_owned(),
            alphabet,
            pieces: Vec::new(),
            present: 0,
            number_field: NumberField::Seq,
            check: None,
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
                        invalid!("FORMAT has an unmatched brace: write a field as {{seq}}, and a brace in the ID as {{{{ or }}}}")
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
        if let Some(check) = (CheckKind::ALL.iter()).find(|check| check.name().as_bytes() == inside)
        {
            return self.push_check(*check);
        }
        let mut parts = inside.splitn(2, |&byte| byte == b':');
        let name = parts.next().unwrap_or_default();
        let width = parts.next();
        let Some(&(field, name, usual)) = FIELDS.iter().find(|field| field.1.as_bytes() == name)
        else {
            return Err(unknown_field(inside));
        };
        require!(
            !self.has(field),
            "FORMAT has {{{name}}} twice: each field may appear only once"
        );
        let width = match (field, width) {
            (_, None) => usual,
            (Field::Number | Field::Node, Some(width)) => Some(parse_width(name, width)?),
            (Field::FiscalYear | Field::FiscalEnd, Some(width)) => {
                require!(
                    width == b"2",
                    "{{{name}}} cannot have that width: write {{{name}}} for four digits, or {{{name}:2}} for two"
                );
                Some(2)
            }
            (_, Some(_)) => return Err(invalid!("{{{name}}} takes no width: write {{{name}}}")),
        };
        if name == NumberField::Id.name() {
            self.number_field = NumberField::Id;
        }
        self.push(field, width);
        Ok(())
    }

    fn push_check(&mut self, check: CheckKind) -> Result<()> {
        let name = check.name();
        if let Some(first) = self.check {
            return Err(invalid!(
                "FORMAT has a check field twice, as {{{}}} and {{{name}}}: keep one of them",
                first.name()
            ));
        }
        require!(
            self.has(Field::Number) || check == CheckKind::Standard(Standard::Rf),
            "{{{name}}} covers what stands before it, so it must come after {{seq}} or {{id}}"
        );
        self.check = Some(check);
        self.push(Field::Check, Some(check.width()));
        Ok(())
    }

    fn push(&mut self, field: Field, width: Option<usize>) {
        self.present |= 1 << field as u16;
        self.pieces.push(Piece::Field(field, width));
    }

    /// Refuses a template that could write two positions alike. For example, `{node}{seq}` writes 111 for node 1 with
    /// number 11, and for node 11 with number 1. So two unpadded fields need a character between them that neither can
    /// contain.
    fn check_unambiguous(&self) -> Result<()> {
        require!(
            self.has(Field::Number),
            "FORMAT needs {{seq}}, or {{id}} for a TIMESTAMP or SNOWFLAKE: without that field, IDs would repeat"
        );
        let mut checked = self.fields().take_while(|&field| field != Field::Check);
        let check_covers_digits =
            self.check == Some(CheckKind::LuhnModN) && checked.any(|field| field != Field::Number);
        require!(
            !check_covers_digits || self.alphabet.radix() >= 10,
            "{{check}} needs 10 or more CHARACTERS to cover a node or a date: give more CHARACTERS, or put the node and \
             the date after {{check}}"
        );
        let mut run_has_unpadded = false;
        for piece in &self.pieces {
            match piece {
                Piece::Text(text) => run_has_unpadded &= self.leading_run(text) == text.len(),
                Piece::Field(_, Some(_)) => {}
                Piece::Field(_, None) => {
                    require!(
                        !run_has_unpadded,
                        "FORMAT has two unpadded fields with only digits or characters of {} between them, so two IDs could be \
                         equal: give one field a width, or put a character such as - between them",
                        self.alphabet.keyword()
                    );
                    run_has_unpadded = true;
                }
            }
        }
        Ok(())
    }

    /// How many bytes at the start of `text` could be read as digits, or as characters of the alphabet.
    pub fn leading_run(&self, text: &[u8]) -> usize {
        let is_character =
            |byte: &&u8| byte.is_ascii_digit() || self.alphabet.value(**byte).is_some();
        text.iter().take_while(is_character).count()
    }

    pub fn source(&self) -> &str {
        &self.source
    }

    pub fn alphabet(&self) -> Alphabet {
        self.alphabet
    }

    #[inline]
    pub fn check(&self) -> Option<CheckKind> {
        self.check
    }

    #[inline]
    pub fn standard_check(&self) -> Option<Standard> {
        match self.check {
            Some(CheckKind::Standard(standard)) => Some(standard),
            Some(CheckKind::LuhnModN) | None => None,
        }
    }

    /// The node, the time and the standard check digits are always decimal.
    #[inline]
    pub fn alphabet_of(&self, field: Field) -> Alphabet {
        match field {
            Field::Number => self.alphabet,
            Field::Check if self.check == Some(CheckKind::LuhnModN) => self.alphabet,
            _ => Alphabet::Decimal,
        }
    }

    pub fn pieces(&self) -> &[Piece] {
        &self.pieces
    }

    pub fn fields(&self) -> impl Iterator<Item = Field> {
        self.pieces.iter().filter_map(|piece| match piece {
            Piece::Field(field, _) => Some(*field),
            Piece::Text(_) => None,
        })
    }

    pub fn number_field(&self) -> NumberField {
        self.number_field
    }

    #[inline]
    pub fn has(&self, field: Field) -> bool {
        self.present & 1 << field as u16 != 0
    }

    #[inline]
    pub fn has_any<const N: usize>(&self, fields: [Field; N]) -> bool {
        fields.into_iter().any(|field| self.has(field))
    }

    pub fn has_time(&self) -> bool {
        self.present >> Field::Year as u16 != 0
    }

    /// Whether an ID depends on the time of day, and not only on the date.
    #[inline(always)]
    pub fn has_time_of_day(&self) -> bool {
        self.has_any([Field::Hour, Field::Minute, Field::Second])
    }

    /// `None` if the field is missing or unpadded.
    pub fn width(&self, field: Field) -> Option<usize> {
        self.pieces.iter().find_map(|piece| match *piece {
            Piece::Field(found, width) if found == field => width,
            _ => None,
        })
    }

    /// The largest value that `field` can show, if the template has it.
    pub fn limit(&self, field: Field) -> Option<u64> {
        let limit = |width| self.alphabet_of(field).limit(width);
        (self.has(field)).then(|| self.width(field).map_or(limit(MAX_WIDTH), limit))
    }
}

/// Whether the date fields for which `has` is true differ between any two periods of this `unit`. If they do not, a
/// count that starts again in each period repeats IDs: `{MM}{dd}` is the same a year later.
pub fn identifies_period(unit: Unit, has: impl Fn(Field) -> bool) -> bool {
    let year = has(Field::Year) || has(Field::ShortYear);
    let day = year && (has(Field::DayOfYear) || has(Field::Month) && has(Field::Day));
    let month = day || year && has(Field::Month);
    match unit {
        Unit::Day => day,
        Unit::Week => day || has(Field::IsoYear) && has(Field::Week),
        Unit::Month => month,
        Unit::Year(start) => {
            let by_date = match start.month_and_day() {
                _ if start == YearStart::JANUARY => year,
                (_, 1) => month,
                _ => day,
            };
            by_date || has(Field::FiscalYear) || has(Field::FiscalEnd)
        }
    }
}

/// `inside` is the text between the braces.
fn unknown_field(inside: &[u8]) -> Error {
    let checks = CheckKind::ALL.map(CheckKind::name);
    let listed = |names: &[&str]| format!("{{{}}}", names.join("} {"));
    let names = [&FIELDS.map(|field| field.1)[..], &checks].concat();
    let in_other_case: Vec<_> = (names.iter().copied())
        .filter(|name| name.as_bytes().eq_ignore_ascii_case(inside))
        .collect();
    let advice = match in_other_case[..] {
        [name] => format!("write {{{name}}}, in this letter case"),
        _ if inside.to_ascii_lowercase().starts_with(b"check") => {
            format!("use one of {}", listed(&checks))
        }
        _ => format!(
            "use {{seq:WIDTH}} or {}, in this letter case",
            listed(&names)
        ),
    };
    invalid!("FORMAT has the unknown field {}: {advice}", quoted(inside))
}

fn parse_width(name: &str, text: &[u8]) -> Result<usize> {
    let parse = |text: &str| text.parse().ok().filter(|n| (1..=MAX_WIDTH).contains(n));
    let text = str::from_utf8(text).unwrap_or_default();
    parse(text).ok_or_else(|| {
        // Other tools write a width of 6 as 06d, %06d or D6. Suggest the number that was probably meant.
        let meant = parse(text.trim_matches(|each: char| !each.is_ascii_digit()));
        invalid!(
            "the width of {{{name}}} must be a number from 1 to {MAX_WIDTH}: write {{{name}:{}}}, which pads with zeros",
            meant.unwrap_or(6)
        )
    })
}
