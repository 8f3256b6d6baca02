//! Which templates may have `{check:luhn}`, `{check:gs1}` or `{check:rf}`.
//!
//! A bank or a scanner verifies these IDs, so a template is accepted only if every ID that it can give is valid.
//! Stored generators pass through these rules at each load. A later version may relax a rule, but not tighten it.

use super::alphabet::Alphabet;
use super::check::{CheckKind, RF_PREFIX, Standard};
use super::error::{Result, invalid, quoted, require};
use super::template::{Field, NumberField, Piece, Template};

/// With the check digit: EAN-8, UPC-A, EAN-13, GTIN-14, GSIN and SSCC.
const GS1_LENGTHS: [usize; 6] = [8, 12, 13, 14, 17, 18];
const MAX_RF_LENGTH: usize = 25;

/// The largest values that a generator can put in its unpadded fields.
#[derive(Clone, Copy)]
pub struct Largest {
    pub number: u64,
    pub node: u64,
}

pub fn require_valid_numbers(template: &Template, largest: Largest) -> Result<()> {
    match template.standard_check() {
        None => Ok(()),
        Some(Standard::Luhn) => require_final_check_digit(template, Standard::Luhn),
        Some(Standard::Gs1) => {
            require_final_check_digit(template, Standard::Gs1)?;
            require_gs1_shape(template, largest)
        }
        Some(Standard::Rf) => {
            require_rf_characters(template)?;
            require_rf_length(template, largest)
        }
    }
}

fn require_final_check_digit(template: &Template, standard: Standard) -> Result<()> {
    let name = CheckKind::Standard(standard).name();
    require!(
        (template.alphabet().characters().iter()).all(u8::is_ascii_digit),
        "{{{name}}} works only on digits, and this generator's alphabet has letters: use ALPHABET DECIMAL, \
         or write {{check}}, which works in any alphabet"
    );
    let has_digits = |piece: &&Piece| match piece {
        Piece::Text(text) => text.iter().any(u8::is_ascii_digit),
        Piece::Field(..) => true,
    };
    let last_with_digits = template.pieces().iter().rfind(has_digits);
    require!(
        matches!(last_with_digits, Some(Piece::Field(Field::Check, _))),
        "{{{name}}} must be the last digit of the ID, or other systems would check the wrong digit: write {}",
        quoted(format!("{}{{{name}}}", source_without(template, name)))
    );
    Ok(())
}

fn require_gs1_shape(template: &Template, largest: Largest) -> Result<()> {
    if let Some(character) = first_literal_outside(template, char::is_ascii_digit) {
        return Err(invalid!(
            "a GS1 number has only digits, and this FORMAT has {character}: remove it, and let your application \
             add it when it prints the number"
        ));
    }
    require!(
        !template.has(Field::Node) || template.width(Field::Node).is_some(),
        "a GS1 number has a fixed length, and {{node}} has no width: write a width, such as {{node:2}}"
    );
    let others = length_without_number(template, largest);
    let width = template.width(Field::Number);
    if width.is_some_and(|width| GS1_LENGTHS.contains(&(others + width))) {
        return Ok(());
    }
    let name = template.number_field().name();
    let problem = match width {
        Some(width) => format!("this FORMAT gives {}", others + width),
        None => format!("{{{name}}} has no width"),
    };
    let least_width = least_number_width(template, largest);
    let usual = [(13, "an EAN-13"), (14, "a GTIN-14"), (18, "an SSCC")];
    let choices: Vec<_> = (usual.iter())
        .filter(|(length, _)| others + least_width <= *length)
        .map(|(length, what)| format!("{{{name}:{}}} for {what}", length - others))
        .collect();
    let advice = match (&choices[..], template.number_field()) {
        ([], NumberField::Id) => "use a SEQUENCE, whose numbers are shorter".to_owned(),
        ([], NumberField::Seq) => "remove some digits or fields".to_owned(),
        _ => format!("write {}", choices.join(", or ")),
    };
    Err(invalid!(
        "a GS1 number has 8, 12, 13, 14, 17 or 18 digits with its check digit, and {problem}: {advice}"
    ))
}

fn require_rf_characters(template: &Template) -> Result<()> {
    let has_rf_start = matches!(
        template.pieces(),
        [Piece::Text(text), Piece::Field(Field::Check, _), ..] if text == RF_PREFIX
    );
    if !has_rf_start {
        let rest = source_without(template, "check:rf");
        let rest = (["RF", "rf"].iter().find_map(|rf| rest.strip_prefix(rf))).unwrap_or(&rest);
        return Err(invalid!(
            "a creditor reference begins with RF and its check digits: write {}",
            quoted(format!("RF{{check:rf}}{rest}"))
        ));
    }
    // A bank ignores letter case, so it would take the two IDs RF..a and RF..A for one reference.
    require!(
        !(template.alphabet().characters().iter()).any(u8::is_ascii_lowercase),
        "a creditor reference has only digits and capital letters, and this generator's alphabet has small letters: \
         use ALPHABET BASE36, or CHARACTERS in capitals"
    );
    let is_allowed = |each: &char| each.is_ascii_digit() || each.is_ascii_uppercase();
    match first_literal_outside(template, is_allowed) {
        None => Ok(()),
        Some(character) => Err(invalid!(
            "a creditor reference has only digits and the capital letters A to Z, and this FORMAT has {character}: \
             remove it, or write a capital letter in its place"
        )),
    }
}

fn require_rf_length(template: &Template, largest: Largest) -> Result<()> {
    let others = length_without_number(template, largest);
    let unpadded_width = template.alphabet().width_of(largest.number);
    let length = others + template.width(Field::Number).unwrap_or(unpadded_width);
    if length <= MAX_RF_LENGTH {
        return Ok(());
    }
    let room = MAX_RF_LENGTH.saturating_sub(others);
    let name = template.number_field().name();
    let has_unpadded_node = template.has(Field::Node) && template.width(Field::Node).is_none();
    let number_can_fit = room >= least_number_width(template, largest);
    let advice = if has_unpadded_node {
        "give {node} a width, such as {node:2}".to_owned()
    } else if number_can_fit {
        format!("write {{{name}:{room}}}")
    } else {
        "remove some text or fields".to_owned()
    };
    Err(invalid!(
        "a creditor reference has {MAX_RF_LENGTH} characters at most, and this FORMAT can give {length}: {advice}"
    ))
}

/// A narrow `{seq}` only lowers the generator's limit, but `{id}` must hold all of a timestamp or a snowflake.
fn least_number_width(template: &Template, largest: Largest) -> usize {
    match template.number_field() {
        NumberField::Seq => 1,
        NumberField::Id => template.alphabet().width_of(largest.number),
    }
}

/// The most bytes that an ID has besides its `{seq}` or `{id}`.
fn length_without_number(template: &Template, largest: Largest) -> usize {
    let length = |piece: &Piece| match *piece {
        Piece::Text(ref text) => text.len(),
        Piece::Field(Field::Number, _) => 0,
        Piece::Field(_, Some(width)) => width,
        // Only the number and the node can be unpadded.
        Piece::Field(_, None) => Alphabet::Decimal.width_of(largest.node),
    };
    template.pieces().iter().map(length).sum()
}

/// The first character of the literal text that is not allowed, quoted for an error.
fn first_literal_outside(template: &Template, is_allowed: fn(&char) -> bool) -> Option<String> {
    let refused = template.pieces().iter().find_map(|piece| match piece {
        Piece::Text(text) => (String::from_utf8_lossy(text).chars()).find(|it| !is_allowed(it)),
        Piece::Field(..) => None,
    });
    refused.map(|character| quoted(character.to_string()))
}

fn source_without(template: &Template, field_name: &str) -> String {
    template.source().replace(&format!("{{{field_name}}}"), "")
}
