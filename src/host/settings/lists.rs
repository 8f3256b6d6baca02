//! Reads `incr-prefixes` and `incr-keys`.

use super::config::Config;
use super::text::{shown, words};
use crate::engine::glob::MAX_PATTERN_BYTES;
use crate::engine::spelling::{List, Mistake, find_mistake};
use crate::id::error::quoted;

/// The most prefixes in `incr-prefixes`, and the most patterns in `incr-keys`.
const MAX_WORDS: usize = 64;

pub fn read_prefixes(config: &mut Config, value: &[u8]) -> Result<(), String> {
    check_spelling(value, List::Prefixes)?;
    if let Some(pattern) = words(value).find(|prefix| prefix.contains(&b'*')) {
        return Err(format!(
            "incr-prefixes takes the beginnings of keys, and not patterns: leave the * out of {}, or put it in incr-keys",
            quoted(pattern)
        ));
    }
    if words(value).count() > MAX_WORDS {
        return Err(format!(
            "incr-prefixes takes {MAX_WORDS} prefixes at most, because every command's key is compared with each of \
             them. Use fewer, shorter prefixes"
        ));
    }
    config.engine.listed.prefixes = words(value).map(Vec::from).collect();
    Ok(())
}

pub fn read_patterns(config: &mut Config, value: &[u8]) -> Result<(), String> {
    check_spelling(value, List::Patterns)?;
    if words(value).count() > MAX_WORDS || words(value).any(|it| it.len() > MAX_PATTERN_BYTES) {
        return Err(format!(
            "incr-keys takes {MAX_WORDS} patterns of {MAX_PATTERN_BYTES} bytes at most, because every command's key \
             is compared with each of them. Use fewer or shorter patterns"
        ));
    }
    config.engine.listed.patterns = words(value).map(Vec::from).collect();
    Ok(())
}

fn check_spelling(value: &[u8], list: List) -> Result<(), String> {
    let find = |word| Some((word, find_mistake(word, list)?.1));
    let Some((word, mistake)) = words(value).find_map(find) else {
        return Ok(());
    };
    let (setting, example) = match list {
        List::Prefixes => ("incr-prefixes", "idgen.incr-prefixes \"id: order:\""),
        List::Patterns => ("incr-keys", "idgen.incr-keys \"id:* bull:*:id\""),
    };
    let advice = match mistake {
        Mistake::Comment => {
            "redis.conf has no comments at the end of a line, so each word of the comment would be listed. Put the \
             comment on a line of its own"
        }
        Mistake::Separator => "Separate the parts by spaces, and by nothing else",
        Mistake::Quote => {
            "The quote would be part of the key. Put one pair of straight quotes around the whole list"
        }
        Mistake::FullWidthColon => "It has a full-width colon. Write the ASCII colon",
        Mistake::RegularExpression => {
            "It looks like a regular expression. incr-prefixes takes the beginnings of keys, and incr-keys takes the \
             patterns of SCAN, such as id:*"
        }
        Mistake::DatabaseUrl => {
            "A database's URL belongs in the setting ledger-url, so check how that name is spelled"
        }
    };
    Err(format!(
        "{setting} cannot take {}. {advice}. A correct line is: {example}. If your keys really have such a character, \
         list them in incr-keys, with a backslash before the character",
        shown(word)
    ))
}
