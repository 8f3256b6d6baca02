//! Talking to the operator: questions, progress, and text that is safe to print.

use std::fmt::Write;
use std::io::{self, IsTerminal};

use anyhow::{Result, ensure};
use bstr::ByteSlice;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use regex_lite::Regex;

pub fn can_ask() -> bool {
    io::stdin().is_terminal()
}

/// Fails unless the operator agrees.
pub fn confirm(question: &str) -> Result<()> {
    eprint!("{question} [y/N] ");
    let mut answer = String::new();
    io::stdin().read_line(&mut answer)?;
    ensure!(
        ["y", "yes"].contains(&answer.trim().to_lowercase().as_str()),
        "nothing was changed"
    );
    Ok(())
}

/// It shows only on a terminal.
pub fn progress(action: &'static str, total: usize) -> ProgressBar {
    let style = ProgressStyle::with_template("{msg} {wide_bar} {pos}/{len}")
        .expect("the template is valid");
    ProgressBar::new(total as u64)
        .with_style(style)
        .with_message(action)
        .with_finish(ProgressFinish::AndClear)
}

/// For any message that may repeat a word of the command line.
pub fn without_passwords(message: &str) -> String {
    let credentials = Regex::new("(rediss?|valkeys?)://.*@").expect("the expression is valid");
    credentials.replace_all(message, "$1://(hidden)@").into()
}

/// A user's bytes on one line, with `\xNN` for each that a terminal would act on or could not show.
pub fn printable(bytes: &[u8]) -> String {
    let mut text = String::new();
    for (start, end, character) in bytes.char_indices() {
        if character.is_control() || character == char::REPLACEMENT_CHARACTER {
            bytes[start..end]
                .iter()
                .for_each(|byte| _ = write!(text, "\\x{byte:02x}"));
        } else {
            text.push(character);
        }
    }
    text
}

/// The same in quotes, and cut short, for a message.
pub fn quoted(bytes: &[u8]) -> String {
    const SHOWN_BYTES: usize = 128;
    match bytes.split_at_checked(SHOWN_BYTES) {
        Some((start, rest)) if !rest.is_empty() => format!("'{}...'", printable(start)),
        _ => format!("'{}'", printable(bytes)),
    }
}

/// Such as "1 generator" or "2 generators".
pub fn counted(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}
