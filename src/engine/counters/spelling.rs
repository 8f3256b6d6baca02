//! Finds typing mistakes in `incr-prefixes` and `incr-keys`.
//!
//! A key may hold any bytes, so `id:;order:` is a valid prefix. But it matches nothing, and its writer would believe
//! that two prefixes are protected. Such words are refused. A pattern can still match each of these characters, if a
//! backslash stands before it.

use crate::stored::persistent_state::ListedKeys;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum List {
    Prefixes,
    Patterns,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mistake {
    Comment,
    Separator,
    Quote,
    FullWidthColon,
    RegularExpression,
    DatabaseUrl,
}

const SEPARATORS: [&str; 5] = [",", ";", "，", "；", "、"];
/// These look like a space, or like nothing, and do not separate words.
const OTHER_SPACES: [&str; 6] = [
    "\u{a0}", "\u{2009}", "\u{200b}", "\u{202f}", "\u{3000}", "\u{feff}",
];
pub const CURLY_QUOTES: [&str; 5] = ["“", "”", "„", "‘", "’"];
const URL_SCHEMES: [&str; 3] = ["postgres", "postgresql", "mysql"];

/// The first mistake in one word of a list, and the index of the byte where it lies.
pub fn find_mistake(word: &[u8], list: List) -> Option<(usize, Mistake)> {
    let mut index = 0;
    while index < word.len() {
        if list == List::Patterns && word[index] == b'\\' {
            index += 1;
        } else if let Some(mistake) = mistake_at(&word[..index], &word[index..], list) {
            return Some((index, mistake));
        }
        index += 1;
    }
    None
}

/// Looks at the first character of `rest`, which follows `before` in its word.
fn mistake_at(before: &[u8], rest: &[u8], list: List) -> Option<Mistake> {
    let begins = |texts: &[&str]| texts.iter().any(|it| rest.starts_with(it.as_bytes()));
    let follows = |texts: &[&str]| texts.iter().any(|it| before.ends_with(it.as_bytes()));
    let is_first = before.is_empty();
    let is_last = rest.len() == 1;
    Some(match rest[0] {
        b'#' if is_first => Mistake::Comment,
        _ if begins(&SEPARATORS) || begins(&OTHER_SPACES) => Mistake::Separator,
        b'|' if follows(&[":", "*"]) || is_first && is_last => Mistake::Separator,
        b'"' => Mistake::Quote,
        b'\'' | b'`' if is_first || is_last => Mistake::Quote,
        _ if begins(&CURLY_QUOTES) => Mistake::Quote,
        _ if begins(&["："]) => Mistake::FullWidthColon,
        b'^' if is_first => Mistake::RegularExpression,
        b'$' if is_last && list == List::Patterns => Mistake::RegularExpression,
        b'.' if begins(&[".*", ".+"]) && (is_first || follows(&[":"])) => {
            Mistake::RegularExpression
        }
        b'+' if follows(&["]", r"\d", r"\w"]) => Mistake::RegularExpression,
        b':' if begins(&["://"]) && follows(&URL_SCHEMES) => Mistake::DatabaseUrl,
        _ => return None,
    })
}

impl ListedKeys {
    /// The same keys, in words that the settings accept. A ledger of release 2.0 can hold any word, such as the `#`
    /// of a comment, and CONFIG REWRITE copies those words into redis.conf.
    pub fn respelled(&self) -> Self {
        let is_accepted = |word: &Vec<u8>| find_mistake(word, List::Prefixes).is_none();
        let (prefixes, refused): (Vec<_>, Vec<_>) =
            self.prefixes.iter().cloned().partition(is_accepted);
        let patterns = self.patterns.iter().cloned();
        let patterns = patterns.chain(refused.iter().map(|prefix| pattern_for(prefix)));
        Self {
            prefixes,
            patterns: patterns.map(with_backslashes).collect(),
        }
    }
}

fn pattern_for(prefix: &[u8]) -> Vec<u8> {
    let mut pattern = Vec::new();
    for &byte in prefix {
        if br"\?[*".contains(&byte) {
            pattern.push(b'\\');
        }
        pattern.push(byte);
    }
    pattern.push(b'*');
    pattern
}

fn with_backslashes(mut pattern: Vec<u8>) -> Vec<u8> {
    while let Some((index, _)) = find_mistake(&pattern, List::Patterns) {
        pattern.insert(index, b'\\');
    }
    pattern
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_respelled_list_is_accepted_and_matches_the_same_keys() {
        let words = [
            "#", "a;b", "“id:", "^id:", "a:.+", "[1]+", "a?;", r"a\;", "id:", "x$",
        ];
        let list = || words.map(Vec::from).to_vec();
        let keys = words
            .iter()
            .flat_map(|it| [it.to_string(), format!("{it}1")]);
        let keys: Vec<_> = keys.chain(["ab;".into(), "1+".into()]).collect();
        for (prefixes, patterns) in [(list(), Vec::new()), (Vec::new(), list())] {
            let stored = ListedKeys { prefixes, patterns };
            let respelled = stored.respelled();
            assert_ne!(respelled, stored);
            assert_eq!(respelled.respelled(), respelled);
            for key in &keys {
                let key = key.as_bytes();
                assert_eq!(respelled.contains(key), stored.contains(key));
            }
        }
    }
}
