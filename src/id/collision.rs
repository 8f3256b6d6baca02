//! The proof that an ALTER cannot repeat an ID.
//!
//! Suppose a generator has issued `A1111` as number 1111 of `A{seq:4}`. After an ALTER to `A1{seq:3}` it would issue
//! `A1111` again, as number 111. This file finds such cases without listing IDs.
//!
//! Each template is expanded into patterns, one for each length that its unpadded fields can have. A pattern says which
//! characters each byte of an ID can be. An old and a new pattern are safe together in two cases:
//!
//! - No text matches both, because they differ in length, or at some byte have no character in common.
//! - Both have the number, the node and the date of the period in the same bytes. Equal text then means an equal
//!   position, and the engine never issues a position twice.
//!
//! Any other pair refuses the ALTER. A check field counts as if it could be any of its characters. That can refuse
//! a safe change, but it cannot accept an unsafe one.

use std::collections::BTreeMap;

use super::alphabet::Alphabet;
use super::decode::Parts;
use super::definition::{Definition, Kind};
use super::error::{Error, Result, invalid, quoted, require};
use super::render::Values;
use super::template::{Field, Piece, Template, identifies_period};

/// How many unsafe pairs of patterns are searched for an example to show in the error. One pair is enough to refuse.
const MAX_EXAMPLE_PATTERNS: usize = 8;

/// The most byte comparisons that one ALTER may make. It runs on the server's main thread, so other clients wait for
/// it.
const MAX_COMPARISONS: usize = 1_500_000;
/// What [`is_same_position`] costs for each byte, counted in such comparisons.
const POSITION_COST: usize = 3;

const DISTINCT_FORMAT_ADVICE: &str =
    "Give the new FORMAT a prefix or a length that no earlier FORMAT has";

/// What one byte of an ID can be.
#[derive(Clone, Copy, PartialEq, Eq)]
enum CharClass {
    Literal(u8),
    Digit {
        field: Field,
        /// Counted from the right: 0 is the field's last character.
        place: u8,
        /// A bit for each ASCII character that it can be.
        characters: u128,
    },
}

/// All IDs of one template whose fields have the same lengths. The slices, joined, have one class for each byte.
type IdPattern<'a> = Vec<&'a [CharClass]>;

impl CharClass {
    fn can_be(&self, byte: u8) -> bool {
        match *self {
            Self::Literal(own) => own == byte,
            Self::Digit { characters, .. } => byte.is_ascii() && characters >> byte & 1 == 1,
        }
    }

    fn overlaps(&self, other: &Self) -> bool {
        match (*self, *other) {
            (Self::Literal(byte), class) | (class, Self::Literal(byte)) => class.can_be(byte),
            (Self::Digit { characters: a, .. }, Self::Digit { characters: b, .. }) => a & b != 0,
        }
    }

    fn shared_with(&self, other: &Self) -> impl Iterator<Item = u8> {
        (0..=u8::MAX).filter(|&byte| self.can_be(byte) && other.can_be(byte))
    }

    fn place_in(&self, wanted: Field) -> Option<u8> {
        match *self {
            Self::Digit { field, place, .. } if field == wanted => Some(place),
            _ => None,
        }
    }
}

/// Refuses `later` unless its IDs differ from those of every definition that the generator had before.
pub fn check_history(later: &Definition) -> Result<()> {
    let new = template_of(later)?;
    let runs = runs_of(&new);
    let mut checked = vec![new.clone()];
    let mut comparisons = 0;
    let mut by_length = BTreeMap::<_, Vec<_>>::new();
    for pattern in patterns(&runs) {
        by_length.entry(length(&pattern)).or_default().push(pattern);
    }
    for earlier in later.history() {
        let old = template_of(earlier)?;
        if !checked.contains(&old) {
            check_distinct([earlier, later], [&old, &new], &by_length, &mut comparisons)?;
            checked.push(old);
        }
    }
    Ok(())
}

fn check_distinct(
    [earlier, later]: [&Definition; 2],
    [old, new]: [&Template; 2],
    new_patterns: &BTreeMap<usize, Vec<IdPattern>>,
    comparisons: &mut usize,
) -> Result<()> {
    let runs = runs_of(old);
    let mut unproven = Vec::new();
    'search: for a in patterns(&runs) {
        let length = length(&a);
        for b in new_patterns.get(&length).into_iter().flatten() {
            let mut pairs = a.iter().copied().flatten().zip(b.iter().copied().flatten());
            let first_difference = pairs.position(|(a, b)| !a.overlaps(b));
            *comparisons +=
                first_difference.map_or(POSITION_COST * length, |place| place + 1) + a.len();
            require!(
                *comparisons <= MAX_COMPARISONS,
                "it would take too long to check that the new FORMAT repeats no earlier ID: begin the FORMAT with text \
                 that no earlier FORMAT begins with, or give its fields widths"
            );
            if first_difference.is_none() {
                let a = a.concat();
                let b = b.concat();
                if !is_same_position(later, [old, new], &a, &b) {
                    unproven.push((a, b));
                }
                if unproven.len() == MAX_EXAMPLE_PATTERNS {
                    break 'search;
                }
            }
        }
    }
    if unproven.is_empty() {
        return Ok(());
    }
    let formats = [old, new].map(|template| quoted(template.source()));
    let example =
        |(a, b): &(Vec<CharClass>, Vec<CharClass>)| example_error([earlier, later], &formats, a, b);
    Err(unproven.iter().find_map(example).unwrap_or_else(|| {
        invalid!(
            "idgen cannot tell whether the new FORMAT {} would repeat an ID of the earlier FORMAT {}. {DISTINCT_FORMAT_ADVICE}",
            formats[1],
            formats[0]
        )
    }))
}

/// A generator without a FORMAT writes plain numbers, as the template `{seq}` or `{id}` does.
fn template_of(definition: &Definition) -> Result<Template> {
    match (definition.template(), definition.kind()) {
        (Some(template), _) => Ok(template.clone()),
        (None, Kind::Sequence(_)) => Template::parse(b"{seq}", Alphabet::Decimal),
        (None, _) => Template::parse(b"{id}", Alphabet::Decimal),
    }
}

/// Splits the template into parts, and lists the alternatives for each part. An unpadded field has one alternative for
/// each length, and does not begin with a zero. Any other part has one alternative.
fn runs_of(template: &Template) -> Vec<Vec<Vec<CharClass>>> {
    let mut parts: Vec<Vec<Vec<CharClass>>> = Vec::new();
    for piece in template.pieces() {
        let runs: Vec<Vec<CharClass>> = match *piece {
            Piece::Text(ref text) => vec![text.iter().copied().map(CharClass::Literal).collect()],
            Piece::Field(field, width) => {
                let alphabet = template.alphabet_of(field);
                let all = (alphabet.characters().iter()).fold(0, |all, byte| all | 1_u128 << byte);
                let digits = |length: usize| {
                    let digit = |place| {
                        let may_be_zero = width.is_some() || length == 1 || place + 1 < length;
                        CharClass::Digit {
                            field,
                            place: place as u8,
                            characters: if may_be_zero {
                                all
                            } else {
                                all & !(1 << alphabet.zero())
                            },
                        }
                    };
                    (0..length).rev().map(digit).collect()
                };
                let lengths = width.map_or(1..=alphabet.widest(), |width| width..=width);
                lengths.map(digits).collect()
            }
        };
        match (parts.last_mut().map(Vec::as_mut_slice), &runs[..]) {
            (Some([fixed]), [run]) => fixed.extend(run),
            _ => parts.push(runs),
        }
    }
    parts
}

fn patterns(parts: &[Vec<Vec<CharClass>>]) -> Vec<IdPattern<'_>> {
    let mut patterns = vec![IdPattern::new()];
    for runs in parts {
        patterns = patterns
            .iter()
            .flat_map(|pattern| runs.iter().map(|run| [&pattern[..], &[&run[..]]].concat()))
            .collect();
    }
    patterns
}

fn length(pattern: &IdPattern) -> usize {
    pattern.iter().map(|run| run.len()).sum()
}

/// Whether an ID that matches both patterns must have the same number, node and period under both templates.
fn is_same_position(
    definition: &Definition,
    templates: [&Template; 2],
    a: &[CharClass],
    b: &[CharClass],
) -> bool {
    let both_have = |field| templates.iter().all(|template| template.has(field));
    let is_same = |field| {
        // `0{seq:2}` and `{seq:3}` both write 7 as 007, so a literal zero can stand for a leading digit. That does not
        // hold with SCRAMBLE, where each width has its own permutation.
        let takes_zeros = field != Field::Number || definition.scramble().is_none();
        let zero = CharClass::Literal(templates[0].alphabet_of(field).zero());
        let is_zero = |class: &CharClass| takes_zeros && *class == zero;
        let agree = |(a, b): (&CharClass, &CharClass)| match (a.place_in(field), b.place_in(field))
        {
            (Some(place), None) => place > 0 && is_zero(b),
            (None, Some(place)) => place > 0 && is_zero(a),
            (a, b) => a == b,
        };
        both_have(field) && a.iter().zip(b).all(agree)
    };
    let is_same_date_field = |field| {
        let is_same_width = templates[0].width(field) == templates[1].width(field);
        is_same(field) && is_same_width && !can_be_another_century(templates, field)
    };
    let is_same_period = match definition.kind() {
        Kind::Sequence(sequence) => {
            (sequence.reset).is_none_or(|unit| identifies_period(unit, is_same_date_field))
        }
        // The time is a part of {id}.
        Kind::Timestamp(_) | Kind::Snowflake(_) => true,
    };
    let is_same_node = is_same(Field::Node) || !both_have(Field::Node);
    is_same(Field::Number) && is_same_period && is_same_node
}

/// Whether `field` is a year of two digits that can stand for two different years. A template with only short years
/// stops issuing after 2099. But a template that also has a year of four digits goes on, and writes 11 for 2111 too.
fn can_be_another_century(templates: [&Template; 2], field: Field) -> bool {
    let full_years = [Field::Year, Field::FiscalYear, Field::FiscalEnd];
    let is_year = field == Field::ShortYear || full_years.contains(&field);
    let is_short = templates[0].width(field) != Some(4);
    let has_full_year = |it: &&Template| full_years.iter().any(|year| it.width(*year) == Some(4));
    is_year && is_short && templates.iter().any(has_full_year)
}

/// An error that shows one ID and the two positions that would both get it. `None` if no such ID is found.
fn example_error(
    definitions: [&Definition; 2],
    formats: &[String; 2],
    a: &[CharClass],
    b: &[CharClass],
) -> Option<Error> {
    // A real scrambled code beside its number would tell the caller one value of the secret permutation.
    if definitions[0].scramble().is_some() {
        return None;
    }
    let (id, parts) = (0..16).find_map(|attempt| {
        let mut id = candidate(attempt, a, b)?;
        let templates = definitions.iter().filter_map(|each| each.template());
        for standard in templates.filter_map(Template::standard_check) {
            standard.fill_in(&mut id);
        }
        let [old, new] = definitions.map(|each| {
            each.decode_without_history(&id)
                .ok()
                .filter(|_| each.is_exact_spelling(&id))
        });
        let old = old?;
        let new = new?;
        let has_periods = definitions[0].limits().reset.is_some();
        let is_other_period = has_periods && old.time_ms != new.time_ms;
        let is_other_node = old.node.zip(new.node).is_some_and(|(a, b)| a != b);
        let differ = old.seq != new.seq || is_other_period || is_other_node;
        differ.then_some((id, [old, new]))
    })?;
    let [old, new] = [0, 1].map(|side| describe_position(definitions[side], &parts[side]));
    Some(invalid!(
        "IDs could repeat: {} would be {old} under {}, and {new} under {}. {DISTINCT_FORMAT_ADVICE}",
        quoted(id),
        formats[0],
        formats[1]
    ))
}

/// A text that matches both patterns, and varies with `attempt`. Date fields get the digits of a real date where the
/// other pattern allows them.
fn candidate(attempt: usize, a: &[CharClass], b: &[CharClass]) -> Option<Vec<u8>> {
    let mut date = Values::default();
    for field in [Field::Year, Field::IsoYear, Field::FiscalYear] {
        date[field] = 2011;
    }
    date[Field::FiscalEnd] = 2012;
    let character = |(index, (a, b)): (usize, (&CharClass, &CharClass))| {
        let shared: Vec<_> = a.shared_with(b).collect();
        let of_date = [a, b].into_iter().find_map(|class| match *class {
            CharClass::Digit { field, place, .. } if field as u8 >= Field::Year as u8 => {
                let value = if date[field] > 0 { date[field] } else { 11 };
                Some(b'0' + (value / 10_u64.pow(place.into()) % 10) as u8)
            }
            _ => None,
        });
        let varied = shared.get((1 + attempt + index * (attempt / 4)) % shared.len().max(1));
        (of_date.filter(|digit| shared.contains(digit))).or(varied.copied())
    };
    a.iter().zip(b).enumerate().map(character).collect()
}

fn describe_position(definition: &Definition, parts: &Parts) -> String {
    let node = parts.node.map(|node| format!(" of node {node}"));
    let time = parts
        .time_ms
        .map(|ms| format!(" at {}", definition.zone().rfc3339(ms)));
    format!(
        "number {}{}{}",
        parts.seq,
        node.unwrap_or_default(),
        time.unwrap_or_default()
    )
}
