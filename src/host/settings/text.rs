//! Splitting a setting's value into words, and showing it in an error.

use crate::id::error::quoted;

/// Quotes an argument for an error. A URL that has slipped into the wrong place is hidden, because it may have a
/// password.
pub fn shown(argument: &[u8]) -> String {
    if argument.windows(3).any(|part| part == b"://") {
        return "(a URL)".into();
    }
    quoted(argument)
}

pub fn words(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    text.split(u8::is_ascii_whitespace)
        .filter(|word| !word.is_empty())
}
