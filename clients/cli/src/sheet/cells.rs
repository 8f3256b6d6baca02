//! Single cells, and what a spreadsheet does to them.

use std::sync::LazyLock;

use regex_lite::Regex;

use crate::terminal::{printable, quoted};

/// A spreadsheet keeps so many digits of a number.
const KEPT_DIGITS: usize = 15;
const FORMULA_STARTS: [char; 4] = ['=', '+', '-', '@'];
/// Tells a spreadsheet that the rest of the cell is text.
const TEXT_MARK: char = '\'';

fn regex(expression: &str) -> Regex {
    Regex::new(expression).expect("the expression is valid")
}

/// A cell that no spreadsheet runs as a formula. [`read_id`] takes the mark off again.
pub fn as_text(value: &str) -> String {
    if value.trim_start().starts_with(FORMULA_STARTS) || value.starts_with(TEXT_MARK) {
        return format!("{TEXT_MARK}{value}");
    }
    value.into()
}

/// The cells `name` and `name_hex`. The second is empty if the first is sure to come back as it is.
pub fn name_cells(name: &[u8]) -> [String; 2] {
    // A spreadsheet may take these for a number, a date or a truth value, and save them in its own spelling.
    static CONVERTED: LazyLock<Regex> = LazyLock::new(|| {
        regex(
            r"(?i)^([\W\d].*|true|false|null|(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*[-/. ]?\d.*|)$",
        )
    });
    // In some countries a spreadsheet splits at semicolons, so what follows one could become a formula.
    let shown = as_text(&printable(name).replace(';', r"\x3b"));
    let is_plain = shown.as_bytes() == name && shown.trim() == shown;
    let starts_with_letter =
        shown.starts_with(|first: char| first.is_alphabetic() && !first.is_ascii() || first == '{');
    if is_plain && !name.is_empty() && (starts_with_letter || !CONVERTED.is_match(&shown)) {
        return [shown, String::new()];
    }
    let mut digits = hex::encode(name);
    // Without a letter the digits would be a number too, and be rounded. The empty name needs a cell that is not empty.
    if !digits.contains(['a', 'b', 'c', 'd', 'f']) {
        digits.insert_str(0, r"\x");
    }
    [shown, digits]
}

/// psql writes `\x` before the digits, and mysql `0x`.
pub fn read_name_hex(cell: &str) -> Result<Vec<u8>, String> {
    let digits = cell
        .strip_prefix(r"\x")
        .or(cell.strip_prefix("0x"))
        .unwrap_or(cell);
    hex::decode(digits).map_err(|_| {
        format!(
            "name_hex {} is not two hex digits for each byte",
            quoted(cell.as_bytes())
        )
    })
}

pub enum Id {
    Exact(String),
    /// A spreadsheet may have replaced its last digits by zeros, so this is the highest that it can have been.
    RoundedUp(String),
}

/// An ID that is too low would repeat numbers, so this refuses one whose digits are lost.
pub fn read_id(cell: &str) -> Result<Id, String> {
    static SCIENTIFIC: LazyLock<Regex> =
        LazyLock::new(|| regex(r"^\d+([.,]\d+[eE][+-]?|[eE]\+)\d+$"));
    // Both spellings keep a spreadsheet from changing the cell.
    let formula = cell
        .strip_prefix("=\"")
        .and_then(|rest| rest.strip_suffix('"'));
    if let Some(text) = formula.or(cell.strip_prefix(TEXT_MARK)) {
        return Ok(Id::Exact(text.into()));
    }
    if SCIENTIFIC.is_match(cell) {
        return Err(format!(
            "a spreadsheet has rounded the ID to {cell}, so its last digits are lost and it may be too low. Export the \
             file again, or open it with the column `last` as text"
        ));
    }
    let is_number = cell.bytes().all(|byte| byte.is_ascii_digit()) && !cell.starts_with('0');
    match cell.split_at_checked(KEPT_DIGITS) {
        Some((kept, rest))
            if is_number && !rest.is_empty() && rest.bytes().all(|digit| digit == b'0') =>
        {
            let highest = format!("{kept}{}", "9".repeat(rest.len()));
            // No ID without a FORMAT is higher than this.
            let fits = cell.parse::<i64>().is_err() || highest.parse::<i64>().is_ok();
            Ok(Id::RoundedUp(if fits {
                highest
            } else {
                i64::MAX.to_string()
            }))
        }
        _ => Ok(Id::Exact(cell.into())),
    }
}
