//! Property tests of the parsers for CREATE and ALTER, and of glob patterns.

use proptest::prelude::*;
use proptest::sample::select;

use super::arbitrary::{SECRET, START_MS, config, definition_line, parse};
use crate::commands::definition::{parse_change, parse_definition};
use crate::engine::glob::matches;

const WORDS: &str = "TIMESTAMP sequence SNOWFLAKE EPOCH NODEBITS START INCREMENT max FORMAT RESET YEARSTART ALPHABET \
    SCRAMBLE ADOPT TZ RESERVE RETAIN TICK BITS AUTO daily WEEKLY YEARLY HEX base32 0 1 7 41 64 -1 04-01 02-29 UTC \
    9223372036854775807 18446744073709551616 2026-12-25 {seq} {id:3} {yyyy}{seq:6}{check} {fy}{seq} { \u{100}";

/// A reference matcher for `*`, `?` and literals. It is plainly right, but takes exponential time.
fn matches_slowly(pattern: &[u8], text: &[u8]) -> bool {
    match (pattern, text) {
        ([], _) => text.is_empty(),
        ([b'*', rest @ ..], _) => {
            (0..=text.len()).any(|skipped| matches_slowly(rest, &text[skipped..]))
        }
        ([wanted, rest @ ..], [byte, more @ ..]) => {
            (*wanted == b'?' || wanted == byte) && matches_slowly(rest, more)
        }
        (_, []) => false,
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 20_000, ..config() })]

    #[test]
    fn any_words_are_refused_or_accepted_without_a_panic(
        kind in select(vec!["TIMESTAMP", "SEQUENCE", "SNOWFLAKE"]),
        words in prop::collection::vec(select(WORDS.split(' ').collect::<Vec<_>>()), 0..7),
    ) {
        let errors = [parse_change(&words).err(), parse_definition(&[&[kind], &words[..]].concat(), START_MS).err()];
        prop_assert!(errors.iter().flatten().all(|error| error.message.is_ascii()));
    }

    #[test]
    fn a_definition_reads_back_from_its_description(line in definition_line()) {
        match parse(&line) {
            Ok(wanted) => {
                let described = wanted.definition.to_string();
                prop_assert!(!described.contains(SECRET));
                prop_assert_eq!(parse(&described.replace("(hidden)", SECRET)).unwrap().definition, wanted.definition);
            }
            Err(error) => prop_assert!(!error.message.contains(SECRET)),
        }
    }

    #[test]
    fn glob_patterns_match_like_the_slow_reference(pattern in "[ab*?]{0,7}", text in "[ab]{0,8}", odd in r"[\[\]^\\a-c*-]{0,8}") {
        let (pattern, text) = (pattern.as_bytes(), text.as_bytes());
        prop_assert_eq!(matches(pattern, text), matches_slowly(pattern, text));
        matches(odd.as_bytes(), text);
    }
}
